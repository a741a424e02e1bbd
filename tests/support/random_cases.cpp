#include "support/random_cases.hpp"

#include <climits>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

/// Makes the arguments of stages. Each is made in a statement of its own, because the order in which a call
/// evaluates its arguments differs between compilers.
struct chooser {
  dice& random;
  int rows;
  int width;

  /// `value()` for the whole batch or for each row, in any of the forms that a parameter takes.
  template <class Value>
  auto any_form(Value value) const {
    argument<decltype(value())> chosen(value());
    chosen.how = random.one_of({passed::as_number, passed::on_device, passed::per_row, passed::per_slot});
    chosen.other_width = random.chance(0.5);
    const int count = chosen.how == passed::per_row ? rows : chosen.how == passed::per_slot ? 5 : 1;
    while (std::ssize(chosen.values) < count) chosen.values.push_back(value());
    for (int row = 0; row < rows && chosen.how == passed::per_slot; ++row) {
      chosen.slots.push_back(random.chance(0.9) ? random.below(count) : random.one_of({-1, count, INT_MIN, INT_MAX}));
    }
    return chosen;
  }

  /// One of `edges`, or else anything from `low` to `high`.
  argument<float> real(std::initializer_list<float> edges, float low, float high) const {
    return any_form(
        [&] { return random.chance(0.5) ? random.one_of(edges) : static_cast<float>(random.uniform(low, high)); });
  }

  /// Small and large counts are equally likely.
  int up_to_width() const { return static_cast<int>(std::pow(width + 1, random.uniform())); }

  argument<int> k() const {
    return any_form([&] {
      if (random.chance(0.5)) return up_to_width();
      return random.one_of({-1, 0, 1, 2, 32, 33, 50, 64, 127, 128, 129, 1024, 1025, width - 1, width, INT_MAX});
    });
  }

  argument<int> min_keep() const {
    if (random.chance(0.6)) return 1;
    return any_form([&] { return random.one_of({-3, 0, 1, 2, 64, 65, 128, 129, up_to_width(), INT_MAX}); });
  }

  argument<int> on() const {
    return any_form([&] { return random.chance(0.9) ? 1 : 0; });
  }

  matrix table() const {
    const auto shape = random.one_of({"flat", "few values", "half masked", "rising", "with infinities"});
    matrix values(rows);
    for (auto& row : values) row = make_row(shape, width, random);
    return values;
  }
};

using stage_maker = stage (*)(const chooser& any);

constexpr stage_maker built_in_stages[] = {
    [](const chooser& any) { return temperature(any.real({0, 1e-4f, 0.25f, 0.5f, 0.5f, 1, 2, 2, 64}, 0.2f, 2)); },
    [](const chooser& any) { return top_k(any.k()); },
    [](const chooser& any) {
      const auto p = any.real({0, 1e-6f, 0.5f, 0.9f, 0.95f, 0.999f, 1, 1.5f}, 0, 1);
      const auto min_keep = any.min_keep();
      return top_p(p, min_keep, any.random.one_of({lk::crossing::keep, lk::crossing::drop}));
    },
    [](const chooser& any) {
      const auto p = any.real({-1, 0, 1e-20f, 1e-4f, 1e-3f, 0.05f, 1, 2}, 0, 0.5f);
      return min_p(p, any.min_keep());
    },
};

/// A gap stands where `mixed_links` has room for built-in stages.
constexpr stage_maker users_stages[] = {
    nullptr,
    [](const chooser& any) {
      const matrix table = any.table();
      return add_table(table, any.on());
    },
    [](const chooser& any) {
      const float cap = any.random.one_of({4.0f, 30.0f, 200.0f});
      return soft_cap(cap, any.on());
    },
    [](const chooser& any) {
      const auto a = any.real({0, 0.01f, 0.2f, 1, 50}, 0, 1);
      return top_a(a, any.on());
    },
    nullptr,
    [](const chooser& any) { return fold(any.real({0, 1, 15}, -10, 20)); },
    [](const chooser& any) { return remove_below(any.real({-200, -95, -2, 0.5f}, -10, 5)); },
    [](const chooser& any) {
      const auto distance = static_cast<float>(any.random.uniform(-1, 10));
      const int min_keep = any.random.one_of({1, 1, 5, 300});
      return near_best(distance, min_keep, any.on());
    },
    nullptr,
};

chooser chooser_for(const test_case& batch, dice& random) {
  return {random, batch.count(), static_cast<int>(batch.rows.at(0).size())};
}

test_case random_batch_of(dtype type, dice& random, int width) {
  test_case batch;
  batch.storage = {.type = type, .offset = random.one_of({0, 0, 1, 2, 3, 5}), .gap = random.one_of({0, 0, 1, 8, 131})};
  const auto shapes = row_shapes();
  for (int left = width > 20'000 ? 1 : random.one_of({1, 2, 5}); left > 0; --left) {
    batch.add_row(shapes[random.below(std::ssize(shapes))], width, random);
  }
  const chooser any = chooser_for(batch, random);
  const int unused_bits = random.one_of({0, 32});
  batch.seed = any.any_form([&] { return random.bits() >> unused_bits; });
  batch.step = any.any_form([&] { return random.bits() >> unused_bits; });
  batch.wide_integers = random.chance(0.5);
  if (batch.count() > 1 && random.chance(0.2)) batch.first_rows = random.below(batch.count() + 3) - 1;
  return batch;
}

}  // namespace

int random_width(dice& random) {
  if (random.chance(0.05)) return random.one_of({16'384, 32'000, 50'257, 128'256});
  if (random.chance(0.4)) return random.one_of({1, 2, 31, 33, 127, 128, 129, 256, 1023, 1024, 1025, 8192, 8193});
  return 1 + random.below(random.one_of({300, 3000, 20'000}));
}

test_case random_batch(dice& random, int width) {
  return random_batch_of(random.one_of({dtype::f32, dtype::f32, dtype::f16, dtype::bf16}), random, width);
}

void add_random_stages(test_case& to, int count, dice& random) {
  for (; count > 0; --count) {
    to.chain.push_back(built_in_stages[random.below(std::ssize(built_in_stages))](chooser_for(to, random)));
  }
}

test_case random_case(dice& random, int width) {
  test_case made = random_batch(random, width);
  add_random_stages(made, random.one_of({0, 1, 1, 1, 2, 2, 3, 4, 6}), random);
  return made;
}

test_case random_case_with_users_stages(dice& random, int width) {
  test_case made = random_batch_of(dtype::f32, random, width);
  for (const stage_maker make : users_stages) {
    if (make == nullptr) {
      add_random_stages(made, random.one_of({0, 0, 1, 1, 2}), random);
    } else if (random.chance(0.35)) {
      made.chain.push_back(make(chooser_for(made, random)));
    }
  }
  return made;
}

}  // namespace llmkit_test
