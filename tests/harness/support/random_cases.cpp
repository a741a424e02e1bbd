#include "support/random_cases.hpp"

#include <utility>

#include "support/chooser.hpp"
#include "support/random_stages.hpp"
#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

void ask_for_scores(test_case& call, dice& random) {
  if (can_score(call) && random.chance(0.5)) call.top = random.one_of({0, 1, 5, 20, 20, 128, 129, 1024});
}

}  // namespace

int random_width(dice& random) {
  if (random.chance(0.05)) return random.one_of({16'384, 32'000, 50'257, 128'256});
  if (random.chance(0.4)) return random.one_of({1, 2, 31, 33, 127, 128, 129, 256, 1023, 1024, 1025, 8192, 8193});
  return 1 + random.below(random.one_of({300, 3000, 20'000}));
}

test_case random_batch_of(dtype type, dice& random, int width, std::optional<int> count) {
  test_case batch;
  batch.storage = {.type = type, .offset = random.one_of({0, 0, 1, 2, 3, 5}), .gap = random.one_of({0, 0, 1, 8, 131})};
  const auto shapes = row_shapes();
  if (!count) count = width > 20'000 ? 1 : random.one_of({1, 2, 5});
  for (int left = *count; left > 0; --left) {
    batch.add_row(shapes[random.below(std::ssize(shapes))], width, random);
  }
  const chooser any(batch, random);
  const int unused_bits = random.one_of({0, 32});
  batch.seed = any.any_form([&] { return random.bits() >> unused_bits; });
  batch.step = any.any_form([&] { return random.bits() >> unused_bits; });
  batch.wide_integers = random.chance(0.5);
  if (batch.count() > 1 && random.chance(0.2)) batch.first_rows = random.below(batch.count() + 3) - 1;
  return batch;
}

test_case random_batch(dice& random, int width) {
  return random_batch_of(random.one_of({dtype::f32, dtype::f32, dtype::f16, dtype::bf16}), random, width);
}

void add_random_stages(test_case& to, int count, dice& random) {
  chooser any(to, random);
  for (; count > 0; --count) to.chain.push_back(random_core_stage(any));
}

classic_chain random_classic_chain(dice& random) {
  const float t = random.one_of({0.0f, 0.7f, 1.0f, 1.3f});
  const int k = random.one_of({0, 0, 50, 1000});
  const float nucleus = random.one_of({0.5f, 0.9f, 1.0f});
  const float share = random.one_of({0.0f, 0.0f, 0.05f});
  return lk::temperature(t) | lk::top_k(k) | lk::top_p(nucleus) | lk::min_p(share);
}

test_case random_case(dice& random, int width) {
  test_case made = random_batch(random, width);
  add_random_stages(made, random.one_of({0, 1, 1, 1, 2, 2, 3, 4, 6}), random);
  ask_for_scores(made, random);
  return made;
}

test_case with_every_stage(test_case batch, dice& random) {
  chooser any(batch, random);
  for (int left = random.one_of({1, 1, 2, 2, 3, 4, 6, 10}); left > 0; --left)
    batch.chain.push_back(random_built_in_stage(any));
  if (random.chance(0.15)) choose_by_some(batch.chain, random);
  ask_for_scores(batch, random);
  return batch;
}

test_case random_case_with_every_stage(dice& random, int width) {
  return with_every_stage(random_batch(random, width), random);
}

test_case random_case_with_users_stages(dice& random, int width) {
  test_case made = random_batch_of(dtype::f32, random, width);
  chooser any(made, random);
  const auto add_built_in_stages = [&] {
    for (int left = random.one_of({0, 0, 1, 1, 2, 3}); left > 0; --left)
      made.chain.push_back(random_built_in_stage(any));
  };
  add_built_in_stages();
  for (stage& own : random_users_stages(any)) made.chain.push_back(std::move(own));
  add_built_in_stages();
  if (random.chance(0.15)) choose_by_some(made.chain, random);
  return made;
}

}  // namespace llmkit_test
