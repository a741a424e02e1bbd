// A float for each id of a row.
#pragma once

#include <cuda/std/span>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/list.hpp>

namespace llmkit {

/// A `value_list` that is as long as the row, so that a bare pointer will do too.
struct bias_values : value_list {
  using value_list::value_list;

  LLMKIT_HOST_DEVICE constexpr bias_values(const value_list& values) : value_list(values) {}

  template <detail::array_like Pointer>
    requires(!detail::sized_array_like<Pointer> && detail::lists_as<detail::element_of<Pointer>, float>)
  constexpr bias_values(Pointer&& first)
      : value_list(cuda::std::span<const float>(detail::as_array(first).data, max_list)) {}
};

namespace detail {

inline void require_value_for_each_id(const checker& call, const char* name, const value_list& values) {
  // A bare pointer claims to be far longer than the row.
  call.require(name, values.first(call.width() > 0 ? call.width() : 1));
  if (values.given() && values.width() < call.width()) {
    refuse(name, " has ", values.width(), " entries a row; it must have ", call.width(), ", as the scores do");
  }
}

}  // namespace detail
}  // namespace llmkit
