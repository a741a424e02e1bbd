// Copies of lists in the memory of a `cpu` or a `gpu`, for a chain to point at.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <llmkit/runtime/place_memory.hpp>
#include <memory>
#include <span>
#include <vector>

namespace llmkit::detail {

/// The lists keep their addresses when it is moved, and copies share them.
class kept_lists {
 public:
  /// On a `gpu` it allocates and waits for the stream, unless `values` is empty.
  template <class On, class T>
  std::span<const T> keep(On& on, const std::vector<T>& values) {
    if (values.empty()) return {};
    std::vector<std::uint32_t> words(values.size());
    std::ranges::transform(values, words.begin(), [](T value) { return std::bit_cast<std::uint32_t>(value); });
    const auto list = std::make_shared<place_words<On>>(on, words.size());
    list->write(words);
    lists_.push_back(list);
    return {reinterpret_cast<const T*>(list->data()), values.size()};
  }

 private:
  std::vector<std::shared_ptr<const void>> lists_;
};

}  // namespace llmkit::detail
