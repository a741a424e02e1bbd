// What the verifiers of drafts share.
#pragma once

#include <llmkit/decode/verify_drafts.hpp>

#include "bridge/chain.hpp"

namespace llmkit_torch {

/// From a table or a `Ragged`.
inline lk::detail::id_rows id_rows_of(const argument& source) {
  lk::detail::id_rows found;
  if (!source.is(python().ragged)) {
    tensor table(source);
    table.require_shape(table.dimensions() == 2, "two dimensions");
    table.with_integer_type([&]<class T>(std::type_identity<T>) { found = table.table<const T>(); });
    return found;
  }
  const auto fields = source.fields("values", "offsets", "longest");
  tensor values(fields[0]);
  tensor offsets(fields[1]);
  values.require_shape(values.dimensions() == 1, "one dimension");
  offsets.require_shape(offsets.dimensions() == 1, "one dimension");
  values.with_integer_type([&]<class T>(std::type_identity<T>) {
    offsets.with_integer_type([&]<class Offset>(std::type_identity<Offset>) {
      found = lk::ragged(values.vector<const T>(), offsets.vector<const Offset>(), fields[2].within());
    });
  });
  return found;
}

struct verifier_call {
  tensor logits;
  lk::detail::id_rows drafts;
  bound_chain chain;
  lk::param<std::uint64_t> seed;
  lk::decode_state state;

  verifier_call(const argument& scores, const argument& stages, const argument& drafted, const argument& seeds,
                const argument& sequences)
      : logits(matrix_of(scores)),
        drafts(id_rows_of(drafted)),
        chain(stages, drafts.count),
        seed(form_of<lk::param<std::uint64_t>>(seeds, {drafts.count})),
        state(state_of(sequences, drafts.count)) {}

  /// Calls `work(on, chain, logits)` with the scratch for `sizes`.
  template <class Work, class... DraftChain>
  void run(const call& own, const lk::draft_sizes& sizes, Work work, const DraftChain&... draft_chain) {
    logits.with_scores([&](const auto& view) {
      chain.visit([&](const auto& stages) {
        own.run([&] { return lk::scratch_bytes(stages, state, sizes, draft_chain...); },
                [&](auto& on) { work(on, stages, view); });
      });
    });
  }
};

}  // namespace llmkit_torch
