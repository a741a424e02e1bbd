#include "support/random_stages.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace llmkit_test {
namespace {

using stage_maker = stage (*)(chooser& any);

stage any_penalty(chooser& any, decltype(&presence_penalty) make, const argument<float>& penalty) {
  const history past = any.past();
  if (any.random.chance(0.3)) {
    const bool skip_prompt = make == frequency_penalty || any.random.chance(0.3);
    return make(penalty, past, {.skip_prompt = skip_prompt, .counted_rows = any.rows, .counted_ids = any.width});
  }
  if (any.random.chance(0.4)) return make(penalty, past, {});
  return make(penalty, past,
              {any.whole({-1, 0, 1, 3, 64, INT_MAX}), any.whole({-5, 0, 1, 2, 16, 100, 5000, INT_MAX}),
               any.random.chance(0.3)});
}

/// Most of the sequences start with the end of the first row's history.
stage any_sequence_bias(chooser& any) {
  const history past = any.past();
  const auto seen = past.or_empty(0);
  std::vector<std::int64_t> tokens;
  std::vector<std::int64_t> ends(any.random.one_of({1, 4, 40}));
  for (std::int64_t& end : ends) {
    const auto start = seen.last(std::min<std::size_t>(any.random.one_of({0, 1, 1, 2, 5, 70}), seen.size()));
    if (any.random.chance(0.2)) tokens.push_back(any.id());
    tokens.insert(tokens.end(), start.begin(), start.end());
    tokens.push_back(any.id());
    end = any.random.chance(0.9) ? std::ssize(tokens) : any.random.one_of({0, -1, INT_MAX});
  }
  const id_table all_tokens = any.any_table([&] { return tokens; });
  const id_table all_ends = any.any_table([&] { return ends; });
  return sequence_bias(all_tokens, all_ends, any.biases(static_cast<int>(ends.size())), past);
}

/// Up to `most` neighbouring tokens of `text`, which often end it.
std::vector<std::int64_t> any_stretch(chooser& any, std::span<const std::int64_t> text, int most) {
  const int size = static_cast<int>(text.size());
  const int end = size - any.random.below(std::min(size, any.random.one_of({0, 4, 30, size})) + 1);
  const auto stretch = text.first(end).last(std::min(end, 1 + any.random.below(most)));
  return {stretch.begin(), stretch.end()};
}

/// Breakers of several tokens come from the first row's history.
stage any_dry(chooser& any) {
  const auto multiplier = any.real({-1, 0, 0.8f}, 0.1f, 3);
  const history past = any.past();
  dry_options options{any.real({0.5f, 1, 1.001f, 1.01f, 1.75f}, 1, 2), any.whole({-2, 0, 1, 2, 2, 5, 70, INT_MAX}),
                      any.whole({-1, -1, -1, 0, 3, 150, INT_MAX}), any.random.chance(0.5) ? id_table() : any.ids(2)};
  if (any.random.chance(0.4)) {
    std::vector<std::int64_t> tokens;
    std::vector<std::int64_t> ends(any.random.one_of({0, 1, 2, 40}));
    for (std::int64_t& end : ends) {
      const std::vector<std::int64_t> breaker = any_stretch(any, past.or_empty(0), 5);
      if (any.random.chance(ends.size() > 2 ? 0.95 : 0.2)) tokens.push_back(any.id());
      tokens.insert(tokens.end(), breaker.begin(), breaker.end());
      end = any.random.chance(0.9) ? std::ssize(tokens) : any.random.one_of({0, -1, INT_MAX});
    }
    options.breakers = any.any_table([&] { return tokens; });
    options.breaker_ends = any.any_table([&] { return ends; });
  }
  return dry(multiplier, past, options);
}

/// The opening marker comes from the first row's history, and often the start of the others too.
stage any_thinking_budget(chooser& any) {
  constexpr int padded = 5;
  const auto budget = any.whole({-1, 0, 0, 0, 1, 3, 20, INT_MAX});
  const history past = any.past();
  const auto marker = [&](double seen_chance, double unseen_chance) {
    return any.any_table([&] {
      std::vector<std::int64_t> tokens;
      if (any.random.chance(seen_chance)) tokens = any_stretch(any, past.or_empty(0), padded - 1);
      if (any.random.chance(unseen_chance)) tokens.push_back(any.id());
      tokens.resize(padded, -1);
      return tokens;
    });
  };
  return thinking_budget(
      budget, {marker(0.95, 0), marker(0.5, 0.9), any.random.chance(0.5) ? id_table() : marker(0.5, 0.5)}, past);
}

/// Fresh, or else `used()`.
template <class Used>
matrix any_states(chooser& any, Used used) {
  matrix states = fresh_states(any.rows);
  for (std::vector<float>& fields : states) {
    if (any.random.chance(0.6)) fields = used();
  }
  return states;
}

constexpr stage_maker core_stages[] = {
    [](chooser& any) { return temperature(any.real({0, 1e-4f, 0.25f, 0.5f, 0.5f, 1, 2, 2, 64}, 0.2f, 2)); },
    [](chooser& any) { return top_k(any.k()); },
    [](chooser& any) {
      const auto p = any.real({0, 1e-6f, 0.5f, 0.9f, 0.95f, 0.999f, 1, 1.5f}, 0, 1);
      const auto min_keep = any.min_keep();
      return top_p(p, min_keep, any.random.one_of({lk::crossing::keep, lk::crossing::drop}));
    },
    [](chooser& any) {
      const auto p = any.real({-1, 0, 1e-20f, 1e-4f, 1e-3f, 0.05f, 1, 2}, 0, 0.5f);
      return min_p(p, any.min_keep());
    },
};

constexpr stage_maker other_stages[] = {
    [](chooser& any) {
      const auto t = any.real({0, 0.3f, 1}, 0.5f, 2);
      const auto delta = any.real({-1, 0, 0.5f}, 0, 1);
      return dynamic_temperature(t, delta, any.real({0, 1, 1}, 0.3f, 2));
    },
    [](chooser& any) { return above(any.real({-INFINITY, -200, -95, 0, 0.75f}, -10, 5)); },
    [](chooser& any) {
      const auto p = any.real({0, 0.2f, 0.9f, 0.999f, 1, 2}, 0, 1);
      return typical(p, any.min_keep());
    },
    [](chooser& any) {
      const auto epsilon = any.real({-1, 0, 1e-9f, 1e-5f, 3e-4f, 0.9f, 2}, 0, 0.02f);
      return epsilon_cutoff(epsilon, any.min_keep());
    },
    [](chooser& any) {
      const auto epsilon = any.real({-1, 0, 1e-9f, 1e-5f, 3e-4f, 0.9f, 2}, 0, 0.02f);
      return eta_cutoff(epsilon, any.min_keep());
    },
    [](chooser& any) { return top_n_sigma(any.real({-1, 0, 1e-3f, 1, 1000}, 0, 5)); },
    [](chooser& any) {
      const auto threshold = any.real({0, 1e-6f, 1e-4f, 1e-3f, 0.01f, 0.6f}, 0, 0.1f);
      const auto probability = any.real({0, 1, 1, 1, 2}, 0.3f, 1);
      return xtc(threshold, probability, any.random.chance(0.5) ? id_table() : any.ids(any.random.one_of({0, 2, 30})));
    },
    [](chooser& any) {
      const id_table ids = any.ids(any.random.one_of({0, 1, 6, 50, 300, 4000}));
      return logit_bias(ids, any.biases(ids.width()));
    },
    [](chooser& any) { return ban(any.ids(any.random.one_of({0, 1, 20, 300, 4000}))); },
    [](chooser& any) { return allow(any.ids(any.random.one_of({0, 1, 5, 100, 300, 4000}))); },
    [](chooser& any) { return bitmask(any.mask()); },
    [](chooser& any) { return any_penalty(any, repetition_penalty, any.real({0.5f, 1, 2, 50}, 0.7f, 1.5f)); },
    [](chooser& any) { return any_penalty(any, presence_penalty, any.real({-8, 0, 0.75f, 100, INFINITY}, -2, 2)); },
    [](chooser& any) { return any_penalty(any, frequency_penalty, any.real({-1, 0, 0.25f}, -0.1f, 0.5f)); },
    any_dry,
    [](chooser& any) {
      const auto n = any.whole({-1, 0, 1, 2, 2, 3, 4, 65, 66, 100, INT_MAX});
      return no_repeat_ngram(n, any.past());
    },
    any_sequence_bias,
    any_thinking_budget,
    [](chooser& any) {
      const auto count = any.whole({-1, 0, 1, 20, 100, INT_MAX});
      const id_table ids = any.ids(any.random.one_of({1, 10}));
      return min_tokens(count, ids, any.past());
    },
    [](chooser& any) {
      const auto tau = any.real({-1, 0, 5, 20}, 1, 8);
      const auto eta = any.real({0, 0.1f, 1}, 0, 0.5f);
      return mirostat(
          tau, eta, any_states(any, [&] { return std::vector{static_cast<float>(any.random.uniform(-2, 20)), 1.0f}; }));
    },
    [](chooser& any) {
      const auto target = any.real({-1, 0, 0.02f, 1}, 0, 0.7f);
      const auto decay = any.real({0, 0.9f, 0.99f}, 0, 0.95f);
      return adaptive_p(target, decay, any_states(any, [&] {
                          return std::vector{static_cast<float>(any.random.uniform(0, 5)), 8.0f};
                        }));
    },
};

constexpr stage_maker routers_stages[] = {
    [](chooser& /*any*/) { return sigmoid(); },
    [](chooser& /*any*/) { return softmax(); },
    [](chooser& /*any*/) { return sqrt_softplus(); },
    [](chooser& any) { return normalize(any.real({0, 1e-20f, 1e-20f}, 0, 2)); },
    [](chooser& any) { return scale(any.real({-1, 0, 1, 2.5f, 16}, 0.1f, 4)); },
    [](chooser& any) { return clamped_normalize(any.real({0, 1e-12f, 1}, 0, 20)); },
    [](chooser& any) { return scale_each(any.bias_for_each_id()); },
    [](chooser& any) { return softcap(any.real({0, 30, 30, 1000, INFINITY}, 5, 100)); },
    [](chooser& any) { return sparse_mixer(any.real({0, 0.01f, 0.01f, 0.75f}, 0, 0.3f)); },
    [](chooser& any) { return bias(any.bias_for_each_id()); },
    [](chooser& any) { return best_groups(any.groups()); },
    [](chooser& any) { return pick(any.ids(any.random.one_of({0, 1, 6, 40, 300}))); },
};

/// In the order of `users_links`.
constexpr stage_maker users_stages[] = {
    [](chooser& any) {
      const matrix values = any.scores();
      return add_table(values, any.on());
    },
    [](chooser& any) {
      const float cap = any.random.one_of({4.0f, 30.0f, 200.0f});
      return soft_cap(cap, any.on());
    },
    [](chooser& any) {
      const auto a = any.real({0, 0.01f, 0.2f, 1, 50}, 0, 1);
      return top_a(a, any.on());
    },
    [](chooser& any) {
      const id_table ids = any.ids(any.random.one_of({0, 3, 100, 4000}));
      return favour(ids, any.random.one_of({0.0f, 0.75f, -2.0f}));
    },
    [](chooser& any) { return own_mask(any.mask()); },
    [](chooser& any) { return fold(any.real({0, 1, 15}, -10, 20)); },
    [](chooser& any) { return centre_on_mean(any.on()); },
    [](chooser& any) { return remove_below(any.real({-200, -95, -2, 0.5f}, -10, 5)); },
    [](chooser& any) {
      const history past = any.past();
      const id_table breakers = any.ids(any.random.one_of({0, 0, 2}));
      const int at_least = any.random.one_of({0, 1, 3, 65});
      return echo(past, breakers, at_least, at_least + any.random.one_of({0, 4, 64, 10'000}));
    },
    [](chooser& any) { return observe(any.rows); },
    [](chooser& any) {
      const auto distance = static_cast<float>(any.random.uniform(-1, 10));
      const int min_keep = any.random.one_of({1, 1, 5, 300});
      return near_best(distance, min_keep, any.on());
    },
};

}  // namespace

stage random_core_stage(chooser& any) { return core_stages[any.random.below(std::ssize(core_stages))](any); }

stage random_routing_stage(chooser& any) { return routers_stages[any.random.below(std::ssize(routers_stages))](any); }

stage random_built_in_stage(chooser& any) {
  if (any.random.chance(0.15)) return random_routing_stage(any);
  return any.random.chance(0.3) ? random_core_stage(any)
                                : other_stages[any.random.below(std::ssize(other_stages))](any);
}

void choose_by_some(std::vector<stage>& chain, dice& random) {
  const auto first_users = std::ranges::find_if(chain, &stage::is_users) - chain.begin();
  const auto users = std::ranges::count_if(chain, &stage::is_users);
  int start = random.below(std::ssize(chain) + 1);
  int end = start + random.below(std::ssize(chain) - start + 1);
  // Nothing may come between users' stages.
  if (start > first_users && start < first_users + users) start = static_cast<int>(first_users);
  if (end > first_users && end < first_users + users) end = static_cast<int>(first_users + users);
  chain.insert(chain.begin() + end, end_choice());
  chain.insert(chain.begin() + start, start_choice());
}

std::vector<stage> random_users_stages(chooser& any) {
  std::vector<stage> stages;
  for (const stage_maker make : users_stages) {
    if (any.random.chance(0.22)) stages.push_back(make(any));
  }
  return stages;
}

}  // namespace llmkit_test
