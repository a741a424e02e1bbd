// The steps after DeepSeek-V3's router.
#include <cstddef>
#include <cstdint>
#include <utility>

#include "routing_cases.cuh"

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

void time_grouping(routing_cases& cases) {
  const auto both = [](const grouped& layer) {
    return [&layer](lk::gpu& on, int tokens, int step) {
      layer.route(on, tokens, step);
      layer.group(on, tokens);
    };
  };
  const grouped even;
  const grouped skewed(100);
  const auto target = routing_cases::at_most({{1024, 8}, {8192, 14}});
  constexpr problem size{.width = experts, .k = k};
  cases.time({"route and group", size, experts * sizeof(float), target}, both(even));
  cases.time({"route and group, all tokens alike", size, experts * sizeof(float), target}, both(skewed));

  lk::gpu first;  // "group alone" needs ids, whichever cases run before it
  even.route(first, most_tokens, 0);
  cases.time({"group alone", size, k * sizeof(int)},
             [&](lk::gpu& on, int tokens, int /*step*/) { even.group(on, tokens); });
}

void time_moves(routing_cases& cases) {
  using element = __nv_bfloat16;
  constexpr std::size_t width = 7168;
  constexpr std::size_t tokens_at_most = most_moved_tokens;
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
  const auto target = [](int tokens, double copy) { return tokens == most_moved_tokens ? copy / 0.8 : 0; };
  const auto gather = [&](lk::gpu& on, int tokens, int /*step*/) {
    lk::gather_rows(on, lk::rows(by_token.get(), tokens, width), places(on, tokens),
                    lk::rows(by_expert.get(), std::int64_t{tokens} * k, width));
  };
  const auto combine = [&](lk::gpu& on, int tokens, int /*step*/) {
    lk::combine_rows(on, lk::rows(by_expert.get(), std::int64_t{tokens} * k, width), places(on, tokens),
                     layer.in.weights(tokens), lk::rows(by_token.get(), tokens, width));
  };
  constexpr problem size{.width = width, .k = k};
  constexpr double moved = (k + 1) * width * sizeof(element);
  cases.time({"gather_rows", size, moved, target}, gather, copy_as_many_bytes);
  cases.time({"combine_rows", size, moved, target}, combine, copy_as_many_bytes);
}

}  // namespace bench
