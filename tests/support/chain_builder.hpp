// Collects stages into the simplest compiled type of chain that can hold them.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <tuple>
#include <type_traits>

#include "backend/any_chain.hpp"

namespace llmkit_test {

class chain_builder {
 public:
  void append(const lk::dynamic_chain& stages) {
    for_first<lk::dynamic_chain>([&](lk::dynamic_chain& link) { link |= stages; });
  }

  /// Users' stages must come in the order of `mixed_links`, and each at most once.
  template <class Stage>
  void append_own(const Stage& stage) {
    for_first<Stage>([&](Stage& link) { link = stage; });
    ++next_;
  }

  [[nodiscard]] any_chain chain() const { return next_ == 0 ? any_chain(std::get<0>(links_)) : join(links_); }

 private:
  /// Moves on to the next link of this type, and lets `change` have it.
  template <class Link, std::size_t Index = 0, class Change>
  void for_first(Change change) {
    if constexpr (Index == std::tuple_size_v<mixed_links>) {
      throw std::logic_error("users' stages must come in the order of mixed_links");
    } else {
      if constexpr (std::is_same_v<std::tuple_element_t<Index, mixed_links>, Link>) {
        if (Index >= next_) {
          next_ = Index;
          return change(std::get<Index>(links_));
        }
      }
      for_first<Link, Index + 1>(change);
    }
  }

  mixed_links links_{};
  std::size_t next_ = 0;
};

}  // namespace llmkit_test
