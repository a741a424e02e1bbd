// A mixture-of-experts layer: `route`, and the calls that follow it.
#include <llmkit/routing.hpp>

#include "bridge/chain_call.hpp"
#include "functions.hpp"

namespace llmkit_torch {
namespace {

/// Calls `work` with a table that has an integer for each choice of each token.
template <class Work>
void with_choices(const argument& source, Work work) {
  tensor choices(source);
  choices.require_shape(choices.dimensions() >= 2, "[tokens, k]");
  choices.with_integer_type([&]<class T>(std::type_identity<T>) { work(choices.table<const T>()); });
}

}  // namespace

void route(call& own) {
  const auto [logits, chain, noise, live_rows, shared_count, shared_weight] =
      own.reads("logits", "chain", "noise", "live_rows", "shared", "shared_weight");
  const auto [ids, weights, status] = own.writes("ids", "weights", "status");
  tensor scores = matrix_of(logits);
  const chain_call given(chain, noise, live_rows, scores.rows());
  const lk::route_outputs out{.ids = result(ids),
                              .weights = result(weights),
                              .status = result(status),
                              .shared = {.count = shared_count.within(), .weight = shared_weight.real()}};
  given.run(own, scores,
            [&](auto& on, const auto& stages, const auto& input) { lk::route(on, stages, input, given.noise, out); });
}

void group_by_expert(call& own) {
  const auto [ids, experts, block, expert_map, capacity] =
      own.reads("ids", "experts", "block", "expert_map", "capacity");
  const auto [offsets, slots, places, aligned_slots, aligned_places, block_experts, padded_total, counts, overload] =
      own.writes("offsets", "slots", "places", "aligned_slots", "aligned_places", "block_experts", "padded_total",
                 "counts", "overload");
  (void)tensor(ids);  // for its device
  lk::expert_grouping grouping{.experts = experts.within(), .block = block.within()};
  if (expert_map.given()) grouping.expert_map.entries = integers_of(expert_map);
  if (capacity.given()) grouping.capacity = capacity.within();
  const lk::grouping_outputs out{result(offsets),       result(slots),          result(places),
                                 result(aligned_slots), result(aligned_places), result(block_experts),
                                 result(padded_total),  result(counts),         result(overload)};
  with_choices(ids, [&](const auto& table) {
    own.run([&] { return lk::scratch_bytes(grouping, table.extent(0), table.extent(1)); },
            [&](auto& on) { lk::group_by_expert(on, table, grouping, out); });
  });
}

void gather_rows(call& own) {
  const auto reads = own.reads("rows", "places");
  tensor in(reads[0]);
  tensor out(own.writes("out")[0], use::updated);
  in.require_shape(in.dimensions() >= 2, "[tokens, width]");
  out.require_shape(out.dimensions() == 2, "[count, width]");
  out.require_type(out.type() == in.type(), "that of rows");
  const auto gather = [&]<class Bits>(Bits /*type*/) {
    if (in.type().bits * in.type().lanes != 8 * int{sizeof(Bits)}) return false;
    const auto from = in.table<const Bits>();
    const auto to = out.table<Bits>();
    with_choices(reads[1],
                 [&](const auto& places) { own.run([&](auto& on) { lk::gather_rows(on, from, places, to); }); });
    return true;
  };
  in.require_type(
      gather(std::uint8_t{}) || gather(std::uint16_t{}) || gather(std::uint32_t{}) || gather(std::uint64_t{}),
      "one of 1, 2, 4 or 8 bytes");
}

void combine_rows(call& own) {
  const auto reads = own.reads("rows", "places", "weights");
  tensor in = matrix_of(reads[0]);
  tensor weights = matrix_of(reads[2]);
  weights.require_type(weights.type().is_real(), "one of real numbers");
  if (!weights.holds<float>()) weights.convert("float", "have dtype float32");
  const auto factors = weights.table<const float>();
  tensor out(own.writes("out")[0], use::filled);
  in.with_scores([&](const auto& from) {
    out.with_score_type([&]<class T>(std::type_identity<T>) {
      const auto to = out.table<T>();
      with_choices(reads[1], [&](const auto& places) {
        own.run([&](auto& on) { lk::combine_rows(on, from, places, factors, to); });
      });
    });
  });
}

void update_bias(call& own) {
  const auto [counts, rate] = own.reads("counts", "rate");
  tensor loads(counts);
  tensor bias(own.writes("bias")[0], use::updated);
  bias.require_type(bias.holds<float>(), "float32");
  bias.require_shape(bias.size() == loads.size(), "[", loads.size(), "], as counts has");
  const auto step = form_of<lk::param<float>>(rate, {});
  const auto values = bias.vector<float>();
  loads.with_integer_type([&]<class T>(std::type_identity<T>) {
    const auto each = loads.vector<const T>();
    own.run([&](auto& on) { lk::update_bias(on, each, step, values); });
  });
}

}  // namespace llmkit_torch
