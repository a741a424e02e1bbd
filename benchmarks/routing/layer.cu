// The steps after DeepSeek-V3's router.
#include <cstddef>
#include <cstdint>
#include <utility>

#include "report.cuh"

namespace bench {
namespace {

constexpr int experts = 256;
constexpr int k = 8;
constexpr int most_slots = most_tokens * k;
constexpr lk::expert_grouping grouping{.experts = experts, .block = 64};

struct grouped {
  explicit grouped(float bias_deviation = 0.02f) : in(k, bias_deviation) {}

  void route(lk::gpu& on, int tokens, int step) const {
    in.route(on, lk::routers::deepseek_v3(in.bias()), tokens, step);
  }

  /// Writes both layouts.
  void group(lk::gpu& on, int tokens) const {
    lk::group_by_expert(on, in.ids(tokens), grouping,
                        {.offsets = offsets.get(),
                         .slots = slots.get(),
                         .places = places.get(),
                         .aligned_slots = aligned_slots.get(),
                         .block_experts = block_experts.get(),
                         .padded_total = padded_total.get()});
  }

  gate<experts> in;
  device_buffer<int> offsets = allocate<int>(experts + 1);
  device_buffer<int> slots = allocate<int>(most_slots);
  device_buffer<int> places = allocate<int>(most_slots);
  device_buffer<int> aligned_slots = allocate<int>(lk::aligned_slot_count(grouping, most_tokens, k));
  device_buffer<int> block_experts = allocate<int>(lk::aligned_slot_count(grouping, most_tokens, k) / grouping.block);
  device_buffer<int> padded_total = allocate<int>(1);
};

}  // namespace

void time_grouping(report& cases) {
  const auto both = [](const grouped& layer) {
    return [&layer](lk::gpu& on, int tokens, int step) {
      layer.route(on, tokens, step);
      layer.group(on, tokens);
    };
  };
  const grouped even;
  const grouped skewed(100);
  const auto target = report::at_most({0, 0, 8, 14, 0});
  cases.time("route and group", both(even), {}, target);
  cases.time("route and group, all tokens alike", both(skewed), {}, target);
  cases.time("group alone", [&](lk::gpu& on, int tokens, int /*step*/) { even.group(on, tokens); });
}

void time_moves(report& cases) {
  using element = __nv_bfloat16;
  constexpr std::size_t width = 7168;
  constexpr std::size_t tokens_at_most = 4096;
  const grouped layer;
  const auto by_token = allocate<element>(tokens_at_most * width);
  const auto by_expert = allocate<element>(tokens_at_most * (k + 1) * width);
  fill_normal<<<2048, 256>>>(by_token.get(), tokens_at_most * width, 1);
  fill_normal<<<2048, 256>>>(by_expert.get(), tokens_at_most * (k + 1) * width, 1);

  // The places are made by the call before the capture, which is the first for its number of tokens.
  int placed = 0;
  const auto places = [&](lk::gpu& on, int tokens) {
    if (std::exchange(placed, tokens) != tokens) {
      layer.route(on, tokens, 0);
      layer.group(on, tokens);
    }
    return lk::rows(layer.places.get(), tokens, k);
  };
  const auto copy_as_many_bytes = [&](lk::gpu& on, int tokens, int /*step*/) {
    const std::size_t half = width * tokens * (k + 1) / 2;
    check(cudaMemcpyAsync(by_expert.get() + half, by_expert.get(), half * sizeof(element), cudaMemcpyDeviceToDevice,
                          on.stream()));
  };
  const auto target = [](std::size_t column, float copy) { return column == 2 ? copy / 0.8f : 0; };
  const auto gather = [&](lk::gpu& on, int tokens, int /*step*/) {
    lk::gather_rows(on, lk::rows(by_token.get(), tokens, width), places(on, tokens),
                    lk::rows(by_expert.get(), std::int64_t{tokens} * k, width));
  };
  const auto combine = [&](lk::gpu& on, int tokens, int /*step*/) {
    lk::combine_rows(on, lk::rows(by_expert.get(), std::int64_t{tokens} * k, width), places(on, tokens),
                     layer.in.weights(tokens), lk::rows(by_token.get(), tokens, width));
  };
  cases.time("gather_rows", gather, copy_as_many_bytes, target);
  cases.time("combine_rows", combine, copy_as_many_bytes, target);
}

}  // namespace bench
