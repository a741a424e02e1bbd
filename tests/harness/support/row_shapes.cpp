#include "support/row_shapes.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <stdexcept>

namespace llmkit_test {
namespace {

struct position {
  int id;
  int width;
  double level;  ///< A score for the whole row to lie around.
  dice& random;

  [[nodiscard]] double flat() const { return level + 2 * random.normal(); }
  [[nodiscard]] double slope() const { return 12.0 * id / width; }
};

struct named_shape {
  std::string_view name;
  double (*score)(position at);
};

constexpr double inf = INFINITY;

constexpr named_shape shapes[] = {
    {"flat", [](position at) { return at.flat(); }},
    // Zipf's law, with the likely ids anywhere, and then with them at the front as in a real vocabulary.
    {"peaked", [](position at) { return at.level - 1.5 * std::log(at.random.uniform(1, at.width + 1)); }},
    {"clustered", [](position at) { return at.flat() - 2.5 * std::log(at.id + 100); }},
    {"constant", [](position at) { return at.level; }},
    {"rising", [](position at) { return at.level + at.slope(); }},
    {"falling", [](position at) { return at.level - at.slope(); }},
    {"few values", [](position at) { return at.random.one_of({0.0, -0.0, 0.0, 0.75, -3.0}); }},
    {"half masked", [](position at) { return at.random.chance(0.5) ? -inf : at.flat(); }},
    {"mostly masked", [](position at) { return at.random.chance(0.997) ? -inf : at.flat(); }},
    {"dead", [](position at) { return at.random.chance(1.0 / at.width) ? NAN : -inf; }},
    {"with NaN", [](position at) { return at.random.chance(0.1) ? NAN : at.flat(); }},
    {"with infinities",
     [](position at) {
       return at.random.chance(4.0 / at.width) ? at.random.one_of<double>({inf, -inf, NAN}) : at.flat();
     }},
    {"huge", [](position at) { return at.random.one_of({1e9, 1e30, 3e38}) * at.random.uniform(-1, 1); }},
    {"lowest", [](position at) { return -FLT_MAX * at.random.one_of({1.0, 1.0, 0.75, 0.25}); }},
    // Neighbouring floats, which no histogram of scores can part.
    {"crowded", [](position at) { return 1 + at.random.below(2000) * double{FLT_EPSILON}; }},
    {"crowded under one", [](position at) { return at.id == at.width / 2 ? 6 : at.random.uniform(0, 1e-6); }},
    {"subnormal", [](position at) { return (at.random.below(2001) - 1000) * at.random.one_of({0x1p-149, 0x1p-137}); }},
    // The best tile maxima tell nothing of how many entries reach them.
    {"striped", [](position at) { return at.id / 128 % 128 == 0 ? at.flat() + 9 : at.flat(); }},
};

}  // namespace

std::vector<std::string_view> row_shapes() {
  std::vector<std::string_view> names;
  for (const named_shape& each : shapes) names.push_back(each.name);
  return names;
}

std::vector<float> make_row(std::string_view shape, int width, dice& random, dtype type) {
  const named_shape* found = std::ranges::find(shapes, shape, &named_shape::name);
  if (found == std::end(shapes)) throw std::invalid_argument("no such shape of row");
  const double level = random.one_of({0, 0, 15, -90});
  std::vector<float> row(width);
  for (int id = 0; id < width; ++id) {
    row[id] = round_to(type, static_cast<float>(found->score({id, width, level, random})));
  }
  return row;
}

}  // namespace llmkit_test
