// From Python's numbers, tensors and named tuples to the forms that llmkit's stages and operations take.
#pragma once

#include <cstdint>
#include <llmkit/core/history.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/core/row_state.hpp>
#include <llmkit/core/token_counts.hpp>
#include <llmkit/decode/decode_state.hpp>
#include <llmkit/stages/feedback.hpp>

#include "bridge/tensor.hpp"

namespace llmkit_torch {

/// How the rows of a batch find their entries in a vector or a table.
struct indexing {
  static constexpr std::int64_t any = -1;

  std::int64_t entries = any;  ///< How many it must have.
  lk::detail::input_array slots = {};

  [[nodiscard]] bool fits(std::int64_t count) const { return entries == any || entries == count; }
};

/// A vector of int32 or int64, with `size` entries unless that is `any`.
lk::detail::input_array integers_of(const argument& source, std::int64_t size = indexing::any);

/// The indexing of a batch that goes through `slots`, unless that is None.
indexing through(const argument& slots, const indexing& rows);

/// Defined for each type of argument that a `$name` may stand for.
template <class Form>
Form form_of(const argument& source, const indexing& rows);

template <>
lk::param<float> form_of(const argument& source, const indexing& rows);
template <>
lk::param<int> form_of(const argument& source, const indexing& rows);
template <>
lk::param<std::uint64_t> form_of(const argument& source, const indexing& rows);
template <>
lk::id_list form_of(const argument& source, const indexing& rows);
template <>
lk::value_list form_of(const argument& source, const indexing& rows);
template <>
lk::mask_list form_of(const argument& source, const indexing& rows);
template <>
lk::history form_of(const argument& source, const indexing& rows);
template <>
lk::token_counts form_of(const argument& source, const indexing& rows);
template <>
lk::row_state<lk::mirostat_state> form_of(const argument& source, const indexing& rows);
template <>
lk::row_state<lk::adaptive_p_state> form_of(const argument& source, const indexing& rows);

template <class Form>
Form form_or(const argument& source, const indexing& rows, const Form& otherwise = {}) {
  return source.given() ? form_of<Form>(source, rows) : otherwise;
}

/// From `(seed, step, same_on_replay)`.
lk::rng noise_of(const argument& source, std::int64_t rows);

lk::param<int> live_rows_of(const argument& source);
lk::token_counts counts_of(const argument& source, const indexing& batch, use how);
lk::decode_state state_of(const argument& source, std::int64_t rows);

}  // namespace llmkit_torch
