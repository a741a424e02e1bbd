// Logits from hidden states. Python keeps the head's tensors, so each call makes its view of them anew.
#pragma once

#include <cstddef>

#include "bridge/tensor.hpp"
#include "sources/head_copy.hpp"

namespace llmkit_torch {

/// Calls `work` with the head's view. Unlike that of an `lm_head`, the copy starts where its memory does, so that
/// PyTorch may move it.
template <class Work>
void with_head(const argument& weights, const argument& bias, const argument& copy, use of_copy, Work work) {
  namespace detail = lk::detail;
  tensor matrix(weights);
  matrix.require_shape(matrix.dimensions() == 2, "[vocab, depth]");
  detail::token_bias biases = {};
  if (bias.given()) {
    tensor values(bias);
    values.require_shape(values.dimensions() == 1 && values.size() == matrix.rows(), "[", matrix.rows(), "]");
    values.with_score_type([&]<class T>(std::type_identity<T>) { biases = values.vector<const T>(); });
  }
  tensor bytes(copy, of_copy);
  const auto memory = bytes.vector<std::byte>();
  const std::size_t size = lk::lm_head_bytes(matrix.rows(), matrix.width());
  bytes.require_shape(memory.size() == size, size, " bytes");

  detail::scratch_arena arena(true, memory.data());
  const detail::head_copy codes(arena, detail::checked_head_shape(matrix.rows(), matrix.width()));
  const device where = copy.owner->where();
  matrix.with_score_type([&]<class T>(std::type_identity<T>) {
    work(detail::head_view<T>{.weights = {detail::as_matrix<const T>("weights", matrix.table<const T>()), biases},
                              .copy = codes,
                              .copy_memory = {memory.data(), 1, std::ssize(memory)},
                              .device = where.type == device::cuda ? where.index : detail::host_device});
  });
}

/// Calls `work` with what `head(hidden)` is in C++, for the fields of a `HeadLogits`.
template <class Work>
void with_head_logits(const argument& source, const lk::param<int>& live_rows, Work work) {
  const auto fields = source.fields("hidden", "weights", "bias", "copy");
  tensor hidden = matrix_of(fields[0]);
  lk::detail::any_scores<const void> states;
  lk::detail::region memory;
  hidden.with_scores([&](const auto& view) {
    const auto input = lk::detail::as_batch("the hidden states", view).scores;
    states = input;
    memory = input.memory();
  });
  with_head(fields[1], fields[2], fields[3], use::read, [&]<class T>(const lk::detail::head_view<T>& head) {
    hidden.require_shape(hidden.width() == head.copy.depth, "the head's depth, ", head.copy.depth);
    work(lk::detail::head_logits<T>{head, states, memory, live_rows, {}});
  });
}

template <class T>
std::size_t scratch_for(const lk::detail::spliced_chain& chain, const lk::detail::head_logits<T>& logits) {
  namespace detail = lk::detail;
  return detail::device_scratch::overhead +
         detail::measure<detail::head_rows>(true, detail::demand_of(chain), logits.head.copy, logits.count());
}

}  // namespace llmkit_torch
