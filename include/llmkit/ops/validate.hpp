// Checks a chain without running it.
#pragma once

#include <cstdint>
#include <llmkit/ops/call_checker.hpp>

namespace llmkit {

/// Throws the `usage_error` that an operation would for `chain` on this many rows; and of this width, unless it is 0.
/// It is for chains that operations cannot see: those in a `row_chains`, and those of device functions.
template <detail::place On, class Chain>
void validate(const On& on, const Chain& chain, std::int64_t rows, std::int64_t width = 0) {
  detail::check_shape("validate: the batch", rows, width == 0 ? 1 : width);
  detail::call_checker(on, static_cast<int>(rows), static_cast<int>(width)).runs(chain);
}

}  // namespace llmkit
