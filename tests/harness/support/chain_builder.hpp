// Collects stages into the simplest compiled type of chain that can hold them.
#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <vector>

#include "backend/any_chain.hpp"
#include "backend/arena.hpp"
#include "backend/stored_matrix.hpp"

namespace llmkit_test {

/// Users' stages must follow each other directly, in the order of `users_links`. The built-in stages after them go into
/// `row_chains`.
class chain_builder {
 public:
  void append(const lk::dynamic_chain& stages, int touches = 0) {
    (is_mixed_ ? after_ : before_) |= stages;
    touches_after_ += is_mixed_ ? touches : 0;
  }

  template <class Stage>
  void append_own(const Stage& stage) {
    const std::size_t place = place_of<Stage>();
    if (place < next_ || after_.size() > 0) throw std::logic_error("a mixed chain cannot hold stages in this order");
    std::get<Stage>(own_) = stage;
    next_ = place + 1;
    is_mixed_ = true;
  }

  /// Sends the stages that follow into `row_chains`.
  void start_row_chains() { is_mixed_ = true; }

  [[nodiscard]] any_chain chain(arena& memory, int rows) const {
    if (!is_mixed_) return before_;
    return join(before_, own_, {lk::per_row(memory.filled(1, after_), memory.filled(rows, 0)), touches_after_});
  }

  /// The built-in stages after users' must be those of routers.
  [[nodiscard]] any_chain narrow() const {
    narrow_stages before;
    routing_stages after;
    if (!before.append_all(before_) || !after.append_all(after_) || std::get<user::echo>(own_).past.tokens.given()) {
      throw std::logic_error("a narrow chain cannot hold these stages");
    }
    return join_narrow(before, own_, after);
  }

  /// One for each stage with state. It returns the fields of each row's state, and puts back those from the start.
  std::vector<std::function<matrix()>> state_takers;

 private:
  template <class Stage, std::size_t Index = 0>
  static constexpr std::size_t place_of() {
    if constexpr (std::is_same_v<std::tuple_element_t<Index, users_links>, Stage>) {
      return Index;
    } else {
      return place_of<Stage, Index + 1>();
    }
  }

  lk::dynamic_chain before_;
  users_links own_;
  lk::dynamic_chain after_;
  int touches_after_ = 0;
  std::size_t next_ = 0;
  bool is_mixed_ = false;
};

}  // namespace llmkit_test
