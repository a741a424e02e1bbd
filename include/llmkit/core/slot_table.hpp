// An input with an integer for each of a token's choices.
#pragma once

#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/rows.hpp>
#include <string_view>

namespace llmkit::detail {

struct slot_table {
  input_array first;
  std::int64_t stride = 0;
  int tokens = 0;
  int k = 0;

  template <id_matrix View>
  slot_table(std::string_view name, const View& view)
      : first(array_ref<typename View::element_type>{view.data_handle(), trusted_size}),
        stride(static_cast<std::int64_t>(view.stride(0))),
        tokens(static_cast<int>(view.extent(0))),
        k(static_cast<int>(view.extent(1))) {
    check_shape(name, static_cast<std::int64_t>(view.extent(0)), static_cast<std::int64_t>(view.extent(1)));
    require_plain_rows(name, tokens, k, stride, static_cast<std::int64_t>(view.stride(1)));
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE std::int64_t operator()(int token, int choice) const {
    return static_cast<std::int64_t>(first.slice(token * stride, k).read<std::uint64_t>(choice));
  }

  [[nodiscard]] region memory() const { return {first.data(), first.element_bytes(), tokens, k, stride}; }
};

}  // namespace llmkit::detail
