#include "support/random_routes.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "support/chooser.hpp"
#include "support/random_cases.hpp"
#include "support/random_stages.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

int random_k(dice& random, int most) {
  const int k = random.chance(0.8) ? random.one_of({1, 2, 4, 6, 8, 8, 16, 31, 32, 33}) : 1 + random.below(most);
  return std::min({k, most, lk::max_top});
}

/// Half the rows lie around 0, where no gate saturates.
route_case random_tokens(dtype type, dice& random, int width) {
  route_case made{random_batch_of(type, random, width)};
  for (std::vector<float>& row : made.batch.rows) {
    if (random.chance(0.5)) continue;
    for (float& logit : row) logit = round_to(type, static_cast<float>(2 * random.normal()));
  }
  if (random.chance(0.2)) made.shared = {random.one_of({1, 2, 40}), 0.5f};
  return made;
}

/// The most that the host lets `k` be, or 0 if it refuses a `top_k` of the chain.
int experts_left(const test_case& batch) {
  const int width = static_cast<int>(batch.rows.at(0).size());
  int left = width;
  for (const stage& each : batch.chain) {
    if (each.needs_experts > left) return 0;
    if (!each.groups.zero_rejected) left = std::min(left, width / each.groups.groups * each.groups.keep);
  }
  return left;
}

/// The `k` that the chain's last plain `top_k` sets, or else `wanted`.
int k_for(const std::vector<stage>& chain, int wanted) {
  for (const stage& each : chain) wanted = each.needs_experts > 0 ? each.needs_experts : wanted;
  return wanted;
}

/// Whether the host may refuse it for a bias that chooses nothing.
bool chooses_without_cut(const std::vector<stage>& chain) {
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(chain, [&](const stage& each) { return each.name.starts_with(name); });
  };
  return has("choose_by(") && has("bias(") && !has("top_k(") && !has("top_p(") && !has("min_p(") && !has("pick(") &&
         !has("sparse_mixer(");
}

/// Gives `call` the first chain from `make` that the host accepts, and a `k` that fits it.
template <class Make>
route_case with_chain(route_case call, dice& random, Make make) {
  for (int left = 0; left == 0 || call.k > std::min(left, lk::max_top);) {
    chooser any(call.batch, random);
    call.batch.chain = make(any);
    if (random.chance(0.3)) choose_by_some(call.batch.chain, random);
    left = chooses_without_cut(call.batch.chain) ? 0 : experts_left(call.batch);
    call.k = k_for(call.batch.chain, random_k(random, std::max(left, 1)));
  }
  return call;
}

std::vector<stage> built_in_stages(chooser& any, int count) {
  std::vector<stage> chain;
  for (; count > 0; --count) chain.push_back(random_built_in_stage(any));
  return chain;
}

}  // namespace

route_case random_router(dice& random) {
  const int width = random.chance(0.7)
                        ? random.one_of({1, 8, 16, 32, 60, 64, 65, 128, 160, 256, 384, 512, 896, 1024, 2048})
                        : 1 + random.below(random.one_of({100, 1100, 5000}));
  route_case call = random_tokens(random.one_of({dtype::f32, dtype::f16, dtype::bf16}), random, width);
  const chooser any(call.batch, random);
  const lk::group_choice groups = random.chance(0.6) ? any.groups() : lk::group_choice{};
  call.k = random_k(random, groups.zero_rejected ? width : width / groups.groups * groups.keep);

  const stage gate = random.one_of({sigmoid(), softmax(), sqrt_softplus()});
  const bool gates_first = random.chance(0.75);
  const bool chooses = random.chance(0.7);
  std::vector<stage>& chain = call.batch.chain;
  const auto add_if = [&](bool is_wanted, const stage& next) {
    if (is_wanted) chain.push_back(next);
  };
  if (random.chance(0.1)) chain.push_back(random.chance(0.5) ? bitmask(any.mask()) : ban(any.ids(20)));
  add_if(random.chance(0.1), softcap(5));
  add_if(gates_first, gate);
  add_if(chooses, start_choice());
  if (random.chance(0.7)) chain.push_back(bias(any.bias_for_each_id()));
  add_if(groups.groups > 1, best_groups(groups));
  if (random.chance(0.1)) chain.push_back(pick(any.ids(call.k)));
  chain.push_back(random.chance(0.9) ? top_k(call.k) : top_k(per_row(std::vector(any.rows, random_k(random, width)))));
  add_if(chooses, end_choice());
  add_if(!gates_first, gate);
  add_if(random.chance(0.6), random.chance(0.8) ? normalize() : clamped_normalize(0.5f));
  if (random.chance(0.1)) chain.push_back(scale_each(any.bias_for_each_id()));
  if (random.chance(0.6)) chain.push_back(scale(any.real({1, 2.5f}, 0.5f, 16)));
  return call;
}

route_case random_route_with_every_stage(dice& random) {
  const int width = random.chance(0.5) ? random.one_of({8, 64, 256, 1024, 1025, 2048, 2049}) : random_width(random);
  route_case call = random_tokens(dtype::f32, random, width);
  return with_chain(std::move(call), random,
                    [&](chooser& any) { return built_in_stages(any, random.one_of({0, 1, 2, 3, 6})); });
}

route_case random_narrow_route(dice& random) {
  return random_narrow_route_among(random.one_of({few_experts, some_experts, some_experts}), random);
}

route_case random_narrow_route_among(int experts, dice& random) {
  route_case call = random_tokens(dtype::f32, random, experts);
  call.batch.as_narrow_chain = true;
  return with_chain(std::move(call), random, [&](chooser& any) {
    std::vector<stage> chain = built_in_stages(any, random.one_of({0, 1, 1, 2, 2, 3, 6}));
    if (random.chance(0.4)) {
      for (stage& own : random_users_stages(any)) chain.push_back(std::move(own));
      if (random.chance(0.5)) chain.push_back(random_routing_stage(any));
    }
    std::erase_if(chain, [](const stage& each) { return each.searches_history; });
    return chain;
  });
}

std::vector<route_case> route_tour() {
  dice random = dice_for(0);
  std::vector<route_case> tour;
  const auto add = [&](int width, int k, std::vector<stage> chain, bool as_narrow_chain = false) {
    route_case& made =
        tour.emplace_back(route_case{{.chain = std::move(chain), .as_narrow_chain = as_narrow_chain}, k});
    for (const auto* shape : {"few values", "constant", "with NaN", "mostly masked", "dead", "flat"}) {
      made.batch.add_row(shape, width, random);
    }
    for (float& logit : made.batch.rows.back()) logit = static_cast<float>(2 * random.normal());
  };
  const auto small = [&](int width) {
    std::vector<float> values(width);
    for (float& value : values) value = static_cast<float>(0.1 * random.normal());
    return value_table(values);
  };
  const auto router = [&](int width, lk::group_choice groups, int k) {
    add(width, k,
        {sigmoid(), start_choice(), bias(small(width)), best_groups(groups), top_k(k), end_choice(), normalize(),
         scale(2.5f)});
  };

  // Each capacity of the narrow engine, then the wide one; with few and many groups, and lists of each length.
  router(8, {2, 1}, 2);
  router(120, {40, 11, 1}, 32);
  router(256, {8, 4}, 8);
  tour.back().shared = {2, 0.5f};
  tour.back().batch.first_rows = 5;
  router(384, {3, 2, 5, true}, 50);
  router(1024, {512, 100}, 16);
  router(2048, {8, 3}, 8);
  router(3000, {30, 7}, 8);
  router(20'000, {5, 2, 3, true}, 300);

  // The other outlines of a dynamic chain.
  add(128, 4, {top_k(4), softmax()});
  add(160, 6, {softmax(), best_groups({8, 3, 1}), top_k(6), scale(16)});
  add(256, 2, {sqrt_softplus(), start_choice(), pick({200, 3}), top_k(2), end_choice(), normalize()});
  add(64, 6, {softmax(), start_choice(), bias(small(64)), top_k(6), end_choice(), clamped_normalize(0.5f)});
  add(256, 8, {scale(0.5f), softcap(3), sigmoid(), start_choice(), bias(small(256)), top_k(8), end_choice()});
  add(128, 8, {start_choice(), top_k(8), end_choice(), softmax(), scale_each(small(128))});
  add(384, 6, {start_choice(), bias(small(384)), top_k(6), end_choice(), sigmoid(), normalize()});
  add(16, 2, {sparse_mixer(0.2f), top_k(2)});

  // A survey of a list, of a wide row and of its shortlist.
  add(200, 2, {top_k(per_row(std::vector(6, 20))), sparse_mixer(0.2f)});
  add(3000, 2, {sparse_mixer(0.2f)});
  add(3000, 2, {top_k(per_row(std::vector(6, 50))), sparse_mixer(0.2f)});

  // A list that is too long, too short, or in another order than the last cut left.
  add(160, 6, {softmax()});
  add(64, 8, {top_k(per_row(std::vector{3, 3, 7, 1, 3, 3})), sqrt_softplus()});
  add(64, 8, {top_k(8), scale(-1)});
  add(256, 4, {start_choice(), pick({200, 3, 3, -1, 77}), end_choice(), best_groups({4, 2})});

  // Every other kind of cut, touches, and users' stages.
  const history past{std::vector<std::int64_t>{5, 9, 5, 199, -1, 23}};
  add(some_experts, 8, {presence_penalty(1, past), top_p(0.9f), min_p(0.2f, 40), top_n_sigma(2)}, true);
  add(some_experts, 8, {typical(0.5f, 3), xtc(0.05f, 1), dynamic_temperature(1, 0.5f)}, true);
  add(few_experts, 4,
      {top_k(per_row(std::vector(6, 10))), soft_cap(4), favour({1, 2, 1}, 1), fold(1), centre_on_mean(), normalize(1)},
      true);
  return tour;
}

}  // namespace llmkit_test
