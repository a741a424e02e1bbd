#include "support/chooser.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/row_shapes.hpp"

namespace llmkit_test {

chooser::chooser(const test_case& batch, dice& source)
    : random(source), rows(batch.count()), width(static_cast<int>(batch.rows.at(0).size())) {
  constexpr int likely_in_a_row = 8;
  std::vector<int> all(width);
  std::iota(all.begin(), all.end(), 0);
  const auto likely_end = all.begin() + std::min(width, likely_in_a_row);
  for (const std::vector<float>& row : batch.rows) {
    const auto place = [&](int id) { return std::pair(std::isnan(row[id]) ? INFINITY : -row[id], id); };
    std::ranges::partial_sort(all, likely_end, {}, place);
    likely_ids_.insert(likely_ids_.end(), all.begin(), likely_end);
  }
}

std::vector<int> chooser::slots(int count) const {
  std::vector<int> chosen(rows);
  for (int& slot : chosen)
    slot = random.chance(0.9) ? random.below(count) : random.one_of({-1, count, INT_MIN, INT_MAX});
  return chosen;
}

argument<float> chooser::real(std::initializer_list<float> edges, float low, float high) const {
  return any_form(
      [&] { return random.chance(0.5) ? random.one_of(edges) : static_cast<float>(random.uniform(low, high)); });
}

argument<int> chooser::whole(std::initializer_list<int> choices) const {
  return any_form([&] { return random.one_of(choices); });
}

// Small and large counts are equally likely.
int chooser::up_to_width() const { return static_cast<int>(std::pow(width + 1, random.uniform())); }

argument<int> chooser::k() const {
  return any_form([&] {
    if (random.chance(0.5)) return up_to_width();
    return random.one_of({-1, 0, 1, 2, 32, 33, 50, 64, 127, 128, 129, 1024, 1025, width - 1, width, INT_MAX});
  });
}

argument<int> chooser::min_keep() const {
  if (random.chance(0.6)) return 1;
  return any_form([&] { return random.one_of({-3, 0, 1, 2, 64, 65, 128, 129, up_to_width(), INT_MAX}); });
}

argument<int> chooser::on() const {
  return any_form([&] { return random.chance(0.9) ? 1 : 0; });
}

matrix chooser::scores() const {
  const auto shape = random.one_of({"flat", "few values", "half masked", "rising", "with infinities"});
  matrix values(rows);
  for (auto& row : values) row = make_row(shape, width, random);
  return values;
}

std::int64_t chooser::id() const {
  if (random.chance(0.04)) return random.one_of({-1, width, width + 31, INT_MIN, INT_MAX});
  return random.chance(0.25) ? likely_ids_[random.below(std::ssize(likely_ids_))] : random.below(width);
}

id_table chooser::ids(int count) const {
  return any_table([&] { return periodic_text(count, count, 0, random, [&] { return id(); }); });
}

value_table chooser::biases(int count) const {
  const double odd_chance = random.one_of({0.0, 0.0, 0.2});
  return any_table([&] {
    std::vector<float> values(count);
    for (float& value : values) {
      value = random.chance(odd_chance) ? random.one_of({-INFINITY, -INFINITY, INFINITY, NAN, 0.0f, 100.0f, -1e9f})
                                        : static_cast<float>(4 * random.normal());
    }
    return values;
  });
}

value_table chooser::bias_for_each_id() const {
  if (random.chance(0.2)) return biases(width);
  const double level = random.one_of({0, 0, -3});
  const double spread = random.one_of({0.0, 0.01, 0.3});
  const int count = width + random.one_of({0, 0, 5});
  return any_table([&] {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(level + spread * random.normal());
    return values;
  });
}

lk::group_choice chooser::groups() const {
  std::vector<int> divisors;
  for (int count = 1; count <= std::min(width, lk::max_groups); ++count) {
    if (width % count == 0 && (count > 1 || width == 1)) divisors.push_back(count);
  }
  const int count = divisors.empty() ? 1 : divisors[random.below(std::ssize(divisors))];
  return {count, 1 + random.below(count), random.one_of({1, 2, 2, 2, 3, 7}), random.chance(0.25)};
}

mask_table chooser::mask() const {
  const int needed = (width + 31) / 32;
  const int count = random.one_of({needed, needed, needed, needed, needed + 3, needed / 2, needed - 1});
  return any_table([&] {
    const double full_chance = random.one_of({0.0, 0.3, 0.98});
    const double mixed_chance = random.one_of({0.01, 0.5, 1.0});
    std::vector<std::uint32_t> words(count);
    for (std::uint32_t& word : words) {
      word = random.chance(full_chance)    ? ~0u
             : random.chance(mixed_chance) ? static_cast<std::uint32_t>(random.bits())
                                           : 0;
    }
    return words;
  });
}

std::vector<std::int64_t> chooser::text_of_length(int length) const {
  const std::vector<std::int64_t> alphabet = periodic_text(40, 40, 0, random, [&] { return id(); });
  const int letters = random.one_of({2, 3, 40, 0, 0});
  const int period = random.one_of({1, 2, 7, 70, length, length, length});
  const double slip_chance = random.one_of({0.0, 0.005, 0.1});
  return periodic_text(length, period, slip_chance, random,
                       [&] { return letters > 0 ? alphabet[random.below(letters)] : id(); });
}

history chooser::past() {
  if (past_ && random.chance(0.85)) return *past_;
  const int most = random.one_of({0, 1, 5, 33, 33, 200, 200, 700, 2048, 6000});
  past_ = {
      any_table([&] { return text_of_length(most); }), any_form([&] {
        return random.chance(0.9) ? most - random.below(most / 2 + 1)
                                  : random.one_of({0, -1, most + 1, INT_MAX, INT_MIN});
      }),
      any_form([&] { return random.chance(0.9) ? random.below(most + 1) : random.one_of({-1, INT_MAX, INT_MIN}); })};
  return *past_;
}

}  // namespace llmkit_test
