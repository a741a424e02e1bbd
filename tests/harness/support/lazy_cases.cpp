#include "support/lazy_cases.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "support/chooser.hpp"

namespace llmkit_test {
namespace {

history text_of_likeliest(const matrix& rows, dice& random) {
  const int reach = random.one_of({10, 60, 60, 200, 700, 3000});
  const int length = random.one_of({3 * reach, 5000, 5000, 5000});
  const int period = random.one_of({length, length, 37});
  id_table::lists texts;
  for (const std::vector<float>& row : rows) {
    std::vector<std::int64_t> ids(row.size());
    std::iota(ids.begin(), ids.end(), 0);
    std::ranges::stable_sort(ids, std::greater{}, [&](std::int64_t id) { return row[id]; });
    const int choices = std::min(reach, static_cast<int>(ids.size()));
    texts.push_back(periodic_text(length, period, 0.01, random, [&] { return ids[random.below(choices)]; }));
  }
  return {id_table::by_row(texts, {}, random.chance(0.3)), INT32_MAX, length / 4};
}

}  // namespace

lazy_case random_lazy_case(dice& random, int width) {
  test_case call{.seed = random.bits(), .storage = {.type = random.one_of({dtype::f32, dtype::f32, dtype::bf16})}};
  for (int row = 0; row < 2; ++row)
    call.add_row(random.one_of({"peaked", "clustered", "flat", "few values"}), width, random);
  if (can_score(call) && random.chance(0.5)) call.top = 5;
  const history past = text_of_likeliest(call.rows, random);

  lazy_case both{call, call};
  const auto add = [&](const stage& same) {
    both.from_history.chain.push_back(same);
    both.from_counts.chain.push_back(same);
  };
  const auto penalise = [&](decltype(&presence_penalty) make, float penalty, bool skip_prompt) {
    both.from_history.chain.push_back(make(penalty, past, {.skip_prompt = skip_prompt}));
    both.from_counts.chain.push_back(
        make(penalty, past, {.skip_prompt = skip_prompt, .counted_rows = 2, .counted_ids = width}));
  };

  if (random.chance(0.2)) add(logit_bias({0, 7, 150}, {2, -1, 9}));
  if (random.chance(0.3)) add(temperature(0.5f));
  if (random.chance(0.4)) penalise(repetition_penalty, 1.25f, false);
  const float presence = random.one_of({0.25f, 1.5f, 1.5f, 6.0f, INFINITY});
  penalise(presence_penalty, presence, random.chance(0.5));
  if (random.chance(0.3)) penalise(frequency_penalty, 0.125f, true);
  if (random.chance(0.3)) add(dry(0.8f, past));
  if (random.chance(0.2)) add(bitmask(std::vector<std::uint32_t>(width / 32, 0x7bde'f7bd)));
  if (random.chance(0.5)) add(temperature(2));
  add(random.chance(0.6) ? top_k(random.one_of({1, 20, 50, 128, 300})) : min_p(random.one_of({0.02f, 0.2f, 0.6f})));
  if (random.chance(0.5)) add(top_p(0.9f));
  if (random.chance(0.15)) add(mirostat(4, 0.1f, fresh_states(2)));
  return both;
}

}  // namespace llmkit_test
