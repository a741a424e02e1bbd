// The calls that take logits from any source. This header has no Python in it, so that nvcc can compile it.
#pragma once

#include <cstdint>
#include <llmkit/runtime/kernel_chain.hpp>
#include <llmkit/sampling.hpp>
#include <span>

namespace llmkit_torch {

namespace lk = llmkit;

struct sample_task {
  lk::rng noise;
  lk::sample_outputs out;

  void operator()(auto& on, const auto& chain, const auto& logits) const { lk::sample(on, chain, logits, noise, out); }
};

template <class T>
struct apply_task {
  lk::rng noise;
  lk::row_span<T> out;

  void operator()(auto& on, const auto& chain, const auto& logits) const { lk::apply(on, chain, logits, noise, out); }
};

template <class Tokens, class Outputs>
struct score_task {
  lk::rng noise;
  Tokens tokens;
  Outputs out;

  void operator()(auto& on, const auto& chain, const auto& logits) const {
    lk::score_tokens(on, chain, logits, noise, tokens, out);
  }
};

template <class Id>
using score_one_task = score_task<std::span<const Id>, lk::score_outputs>;
using score_list_task = score_task<lk::id_list, lk::score_list_outputs>;

/// For the sources whose kernels llmkit::compiled lacks. The files that include `kernels.hpp` instantiate it.
template <class On, class Source, class Task>
void run_on_source(On& on, const lk::detail::spliced_chain& chain, const Source& logits, const Task& task);

}  // namespace llmkit_torch
