#include "support/engine_tour.hpp"

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "support/chooser.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {

std::vector<test_case> engine_tour() {
  constexpr int narrow = 300;
  constexpr int splittable = 16'500;  // a GPU may share such a row among blocks
  constexpr int spilling = 262'300;   // its summaries do not fit a block's storage
  constexpr auto drop = lk::crossing::drop;

  dice random = dice_for(0);
  std::vector<test_case> tour;
  const auto add = [&](int width, std::initializer_list<std::string_view> shapes, std::vector<stage> chain,
                       layout storage = {}) {
    test_case& made =
        tour.emplace_back(test_case{.chain = std::move(chain), .seed = random.bits(), .storage = storage});
    for (const std::string_view shape : shapes) made.add_row(shape, width, random);
    if (can_score(made)) made.top = 20;
  };
  const auto table = [&](int rows, int width) { return matrix(rows, make_row("flat", width, random)); };

  // No cut: the draw on the wide row, and rows that are dead or padding.
  add(splittable, {"flat", "constant", "with NaN", "dead", "flat"}, {temperature(0.5f)});
  tour.back().first_rows = 4;
  add(1, {"flat"}, {});

  // Shortlists: of one, from the first bound, from a better bound, and from the exact search.
  add(splittable, {"few values"}, {temperature(0)}, {.type = dtype::f16, .offset = 1});
  add(narrow, {"flat", "mostly masked"}, {top_k(40), temperature(2), min_p(0.1f), top_p(0.8f, 3, drop)});
  add(splittable, {"peaked", "clustered", "rising", "constant", "striped"},
      {temperature(0.5f), top_k(50), top_p(0.9f)});
  add(splittable, {"clustered", "falling", "half masked"}, {top_k(128)}, {.type = dtype::bf16});

  // A shortlist whose entries move after their noise is made, and one that a row with +inf reaches the long way.
  add(splittable, {"flat", "flat", "few values"}, {top_k(128), fold(1), temperature(2)});
  add(splittable, {"flat"}, {top_k(50), top_p(0.9f)});
  tour.back().rows[0][777] = INFINITY;

  // A draw among few live tiles, with more entries than a list holds, and among one tile too many for that.
  for (const int tiles : {2, 16, 17, 32, 33}) add(128 * tiles, {"constant", "flat"}, {min_p(0.01f)});

  // Mass cuts: within the first few, past them, left open for the draw, and with a floor under them.
  add(splittable, {"peaked", "clustered", "flat", "constant"}, {top_p(0.7f), temperature(2)});
  add(splittable, {"crowded", "crowded under one", "few values"}, {top_p(0.3f, 1, drop)});
  add(splittable, {"flat", "rising"}, {top_k(5000), top_p(0.5f, 700), min_p(0.01f)}, {.offset = 3});

  // Large counts and thresholds, with a `min_keep` that the tile maxima do and do not settle.
  add(splittable, {"flat", "few values", "mostly masked", "huge"}, {top_k(3000), top_k(129)});
  add(splittable, {"flat", "constant", "rising", "with NaN"}, {top_k(800), top_p(0.9f)});  // `apply` counts
  add(splittable, {"flat"}, {top_k(splittable - 3)});  // below the first histogram's window
  add(splittable, {"peaked", "flat", "flat"},
      {min_p(per_row<float>({0.05f, 1e-3f, 0.9f}), per_row<int>({1, 20, 300}))});

  // Long lists: with each kind of cut, with ties that overflow them, and with fewer live entries than the count.
  add(splittable, {"peaked", "clustered", "few values", "with NaN", "with infinities", "mostly masked", "dead"},
      {temperature(0.5f), top_k(per_row<int>({129, 2048, 300, 1000, 200, 2048, 500})), top_p(0.9f), min_p(1e-3f)});
  add(splittable, {"flat", "flat", "crowded"},
      {top_k(1500), top_p(0.2f, per_row<int>({1, 700, 1}), drop), temperature(2), min_p(0.9f, 150), top_k(140)},
      {.type = dtype::bf16, .offset = 1});
  add(splittable, {"flat", "peaked"}, {top_k(400), above(per_row<float>({1e9f, -9})), temperature(2)});

  // Users' maps that reorder, before and after cuts, and rules that read statistics.
  add(splittable, {"flat", "peaked"}, {add_table(table(2, splittable)), top_a(0.2f), fold(1), top_p(0.6f)});
  add(splittable, {"flat", "rising"}, {top_k(2000), add_table(table(2, splittable)), top_a(1e-3f), fold(3), top_k(7)});
  add(narrow, {"flat", "peaked"},
      {top_k(100), add_table(table(2, narrow)), soft_cap(200), top_a(0.01f), fold(2), near_best(3, 2)});

  // Touched ids: few, before and after a cut; more than shared memory holds; amounts that differ for one id.
  const auto some_ids = [&](int count, int period, int below) {
    return periodic_text(count, period, 0.002, random, [&] { return random.below(below + 1); });
  };
  const auto any_mask = [&](int width) {
    std::vector<std::uint32_t> words(width / 32);
    for (std::uint32_t& word : words) word = random.chance(0.3) ? 0 : static_cast<std::uint32_t>(random.bits());
    return mask_table(words);
  };
  const history chat{some_ids(700, 700, 2000), per_row<int>({700, 333}), 100};
  const history book{id_table(some_ids(12'000, 12'000, splittable), true)};
  add(splittable, {"clustered", "flat"},
      {repetition_penalty(1.3f, chat), presence_penalty(0.5f, chat),
       frequency_penalty(0.25f, chat, {.skip_prompt = true}), temperature(0.5f), top_k(50), top_p(0.9f)});
  add(splittable, {"clustered", "few values"}, {top_k(40), presence_penalty(-1, chat), temperature(2), min_p(0.1f)},
      {.type = dtype::bf16});
  add(splittable, {"clustered", "flat"}, {presence_penalty(2, chat), top_k(per_row<int>({600, 0})), temperature(2)});
  add(splittable, {"peaked", "half masked"}, {repetition_penalty(1.5f, book), top_p(0.8f)});
  add(splittable, {"flat"}, {frequency_penalty(0.5f, book, {100, 9000})}, {.type = dtype::bf16, .offset = 1});
  add(narrow, {"flat", "with NaN"},
      {logit_bias({3, 9, 3, -1, 7, 3}, {1, 8, 2.5f, 5, -INFINITY, -0.25f}), min_tokens(400, {9}, chat),
       sequence_bias({5, 1, 2}, {1, 3}, {6, -3}, chat)});
  add(splittable, {"flat", "mostly masked"},
      {ban(some_ids(50, 50, splittable)), allow(some_ids(90, 90, splittable)), top_p(0.9f)});

  // Penalties on a list: from counts, with a second list, and with none that suffices.
  const window counted{.counted_rows = 2, .counted_ids = splittable};
  const history first_ids{some_ids(4000, 4000, 400)};
  add(splittable, {"clustered", "peaked"}, {repetition_penalty(1.2f, chat, counted), min_p(0.05f), xtc(0.1f, 1)});
  add(splittable, {"clustered", "flat"}, {presence_penalty(1, chat, counted), top_p(0.8f), min_p(0.1f)});
  add(splittable, {"clustered", "falling"}, {presence_penalty(3, first_ids), top_k(20)});

  // Runs: short ones, and those of more than 64 tokens.
  add(narrow, {"flat"},
      {dry(0.8f, {some_ids(300, 300, 4)}, {.breakers = {2}}), no_repeat_ngram(3, {some_ids(500, 500, 20)})});
  const history loop{some_ids(3000, 37, narrow)};
  add(splittable, {"clustered"},
      {dry(2, loop, {.base = 1.002f}), no_repeat_ngram(100, {some_ids(400, 7, narrow)}), top_k(20)});

  add(narrow, {"flat"}, {dry(1, {some_ids(300, 300, 3)}, {.breakers = {0, 1, 2, 3}, .breaker_ends = id_table{3, 4}})});

  // A thinking budget whose marker is far back, near, closed or not reached: on the wide row, and on a shortlist.
  std::vector<std::int64_t> thoughts = some_ids(9000, 9000, 200);
  thoughts[40] = thoughts[8000] = 250;
  thoughts[8500] = 260;
  const history thinking{thoughts, per_row<int>({7000, 8400, 9000, 100})};
  const stage budget = thinking_budget(300, {.open = {250}, .close = {260}}, thinking);
  add(splittable, {"flat", "peaked", "flat", "clustered"}, {presence_penalty(1, thinking), budget, top_k(40)});
  add(splittable, {"flat", "dead"}, {budget, presence_penalty(1, thinking), top_p(0.9f)}, {.type = dtype::bf16});
  add(narrow, {"rising", "falling"}, {top_k(100), budget, temperature(2)});

  // Masks: first, after a cut on the wide row, and on a shortlist.
  add(splittable, {"flat", "peaked"}, {bitmask(any_mask(splittable)), temperature(0.5f), top_k(50), top_p(0.9f)},
      {.type = dtype::f16});
  add(splittable, {"flat"}, {top_p(0.9f), bitmask(any_mask(splittable)), presence_penalty(1, chat), min_p(0.01f)});
  add(narrow, {"flat"}, {top_k(30), bitmask(any_mask(narrow)), top_p(0.9f)});

  // Bands, heads and statistics: on the wide row, from the first pass and later, and on a shortlist.
  add(splittable, {"flat", "peaked", "few values"}, {typical(0.7f), top_p(0.9f)});
  add(splittable, {"flat", "peaked"}, {typical(0.001f, per_row<int>({1, 200})), temperature(2)}, {.type = dtype::bf16});
  add(splittable, {"flat", "peaked", "constant"},
      {xtc(per_row<float>({2e-4f, 0.01f, 1e-5f}), 1, {0, 1, 2}), top_k(500)});
  add(splittable, {"flat", "half masked"},
      {top_n_sigma(3), eta_cutoff(1e-4f), dynamic_temperature(1, 0.5f), epsilon_cutoff(1e-3f)});
  add(splittable, {"flat", "peaked"}, {dynamic_temperature(1, 0.5f), above(-200), top_n_sigma(5)});
  add(narrow, {"flat", "peaked", "few values"},
      {top_k(100), top_n_sigma(4), typical(0.9f), xtc(0.05f, 1), eta_cutoff(0.01f), dynamic_temperature(1, 0.5f)});
  add(splittable, {"clustered", "peaked"},
      {repetition_penalty(1.2f, chat), dry(0.8f, loop), top_n_sigma(5), top_k(40), typical(0.95f), top_p(0.95f),
       min_p(0.01f), xtc(0.1f, 0.5f), temperature(0.8f)});

  // State: learnt from the wide row and from a shortlist, and with ids touched after it, which rebuilds their table.
  add(splittable, {"flat", "peaked", "dead", "flat"},
      {mirostat(per_row<float>({7, 3, 3, 3}), 0.1f, fresh_states(4)), temperature(2)});
  tour.back().first_rows = 3;
  add(splittable, {"peaked"}, {adaptive_p(0.1f, 0.9f, {{2, 5}})});
  add(narrow, {"flat"}, {top_k(20), mirostat(4, 0.1f, {{7, 1}}), adaptive_p(0.3f, 0.5f, fresh_states(1)), top_p(0.9f)});
  add(splittable, {"clustered", "flat"},
      {presence_penalty(1, chat), mirostat(8, 0.1f, fresh_states(2)), frequency_penalty(0.5f, book), top_k(10)});

  // Divisions that take the compiler's slow way while half a warp has no tile, or no entry of a shortlist.
  add(4778, {"subnormal", "subnormal"}, {scale(3), normalize(0.03f), top_p(0.47f, 1, drop)});
  add(4778, {"subnormal", "lowest"}, {soft_cap(30), top_k(45), normalize(0.03f), top_p(0.47f)});

  // Users' stages of the other kinds, with a chain of each row's own after them.
  add(splittable, {"flat", "peaked"},
      {favour(some_ids(200, 60, splittable), 1), own_mask(any_mask(splittable)), centre_on_mean(), echo(loop, {}, 2, 5),
       observe(2), presence_penalty(1, chat), top_k(40)});

  // Routers' stages: on the wide row, and on a shortlist.
  const value_table tilt(make_row("rising", splittable, random));
  add(splittable, {"flat", "half masked"},
      {start_choice(), bias(tilt), best_groups({11, 4}), top_k(300), end_choice(), softmax(), normalize(1), scale(9)});
  add(narrow, {"flat", "few values"},
      {top_k(90), start_choice(), best_groups({30, 9, 3, true}), top_k(20), end_choice(), sqrt_softplus(),
       normalize()});
  add(splittable, {"flat", "few values"}, {softcap(30), top_p(0.9f), scale_each(tilt), sparse_mixer(0.2f)});
  add(narrow, {"flat", "few values"}, {softcap(30), top_k(90), sparse_mixer(0.2f), clamped_normalize(1.5f)});

  // `score_tokens` for no entries, and for more than a shortlist or a row holds.
  for (const int top : {0, 1024}) {
    add(splittable, {"flat", "constant", "mostly masked", "dead"}, {});
    tour.back().top = top;
  }

  add(spilling, {"clustered"}, {bitmask(any_mask(spilling)), presence_penalty(1, book), top_n_sigma(3), top_k(50)});
  add(spilling, {"peaked"}, {top_k(50), top_p(0.9f)});
  add(spilling, {"flat"}, {top_p(0.5f)}, {.type = dtype::bf16});
  return tour;
}

}  // namespace llmkit_test
