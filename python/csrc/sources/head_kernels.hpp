// The kernels of an LM head. All types of weight share the largest ones, which take float logits, and so share a file.
#pragma once

#include "sources/head_copy.hpp"
#include "sources/kernels.hpp"

namespace llmkit_torch {

template <class On, class T>
void make_head_copy(On& on, const lk::detail::head_view<T>& head, std::uint64_t seed) {
  lk::detail::quantise(on, head.weights, head.copy, seed);
}

}  // namespace llmkit_torch

#define LLMKIT_HEAD(On, T)                                                           \
  template void make_head_copy(On&, const lk::detail::head_view<T>&, std::uint64_t); \
  LLMKIT_TASK(On, lk::detail::head_logits<T>, apply_task<float>);                    \
  LLMKIT_SAMPLE_AND_SCORE(On, lk::detail::head_logits<T>)

#define LLMKIT_HEADS(On)   \
  LLMKIT_HEAD(On, float);  \
  LLMKIT_HEAD(On, __half); \
  LLMKIT_HEAD(On, __nv_bfloat16)
