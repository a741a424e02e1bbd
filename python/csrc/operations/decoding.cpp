// The decode loop, but for its verifiers.
#include <llmkit/decode.hpp>

#include "bridge/chain.hpp"
#include "functions.hpp"

namespace llmkit_torch {
namespace {

lk::id_list tokens_of(const argument& source) {
  if (!source.given()) return {};
  const tensor tokens(source);
  tokens.require_shape(tokens.dimensions() == 1, "one dimension");
  return form_of<lk::id_list>(source, {});
}

std::span<lk::perplexity_sum> sum_of(const argument& source, use how) {
  tensor sum(source, how);
  sum.require_shape(sum.vector<std::byte>().size() == sizeof(lk::perplexity_sum), sizeof(lk::perplexity_sum), " bytes");
  return sum.vector<lk::perplexity_sum>();
}

}  // namespace

void advance(call& own) {
  tensor tokens(own.reads("tokens")[0]);
  tokens.require_shape(tokens.dimensions() == 1, "one dimension");
  const lk::decode_state state = state_of(own.writes("state")[0], tokens.size());
  tokens.with_integer_type([&]<class T>(std::type_identity<T>) {
    const auto drawn = tokens.vector<const T>();
    own.run([&](auto& on) { lk::advance(on, drawn, state); });
  });
}

void fill_counts(call& own) {
  const auto [slot, prompt, generated] = own.reads("slot", "prompt", "generated");
  const lk::token_counts seen = counts_of(own.writes("counts")[0], {}, use::updated);
  const auto at = form_of<lk::param<int>>(slot, {});
  const lk::id_list first = tokens_of(prompt);
  const lk::id_list rest = tokens_of(generated);
  own.run([&](auto& on) { lk::fill_counts(on, seen, at, first, rest); });
}

void pad_mask(call& own) {
  const auto [source, step] = own.reads("lengths", "step");
  tensor lengths(source);
  lengths.require_shape(lengths.dimensions() == 1, "one dimension");
  const auto first = form_of<lk::param<std::uint64_t>>(step, {lengths.size()});
  tensor filled(own.writes("mask")[0], use::filled);
  filled.require_type(filled.holds<bool>(), "bool");
  const auto mask = filled.table<bool>();
  lengths.with_integer_type([&]<class T>(std::type_identity<T>) {
    const auto each = lengths.vector<const T>();
    own.run([&](auto& on) { lk::pad_mask(on, each, first, mask); });
  });
}

void add_to_perplexity(call& own) {
  const auto [logits, chain, source, attention_mask] = own.reads("logits", "chain", "labels", "attention_mask");
  tensor scores = matrix_of(logits);
  const bound_chain bound(chain, scores.rows());
  const lk::dynamic_chain& stages = bound.plain("a perplexity");
  const auto sum = sum_of(own.writes("sum")[0], use::updated);

  tensor ids(source);
  ids.require_shape(ids.dimensions() == 2, "[batch, length]");
  ids.require_type(ids.type().is_integer(), "int32 or int64");
  if (!ids.holds<std::int64_t>()) ids.convert("long", "have dtype int64");
  const auto labels = ids.table<const std::int64_t>();
  const auto add = [&](const auto&... mask) {
    scores.with_scores([&](const auto& view) {
      own.run([&] { return lk::scratch_bytes(stages, scores.rows(), scores.width()); },
              [&](auto& on) { lk::add_to_perplexity(on, stages, view, labels, mask..., sum); });
    });
  };
  if (!attention_mask.given()) return add();
  tensor mask(attention_mask);
  mask.require_type(mask.type().is_integer() || mask.holds<bool>(), "bool or one of integers");
  if (mask.holds<std::int64_t>()) return add(mask.table<const std::int64_t>());
  if (!mask.holds<bool>()) mask.convert("bool", "have dtype bool");
  add(mask.table<const bool>());
}

reference mean_loss(call& own) {
  const auto sum = sum_of(own.reads("sum")[0], use::read);
  if (own.where().type != device::cpu) raise(PyExc_ValueError, "sum must be on the CPU");
  return to_python(sum[0].mean_loss());
}

}  // namespace llmkit_torch
