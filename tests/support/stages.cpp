#include "support/stages.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/text.hpp"

namespace llmkit_test {
namespace {

using reference::row;
using reference::slack;
using reference::ulp;

/// `make(memory)` returns the library's stage.
template <class Make, class Expect>
stage built_in(const std::string& name, Make make, Expect expect) {
  return {name, [=](chain_builder& chain, arena& memory) { chain.append(make(memory)); }, expect};
}

template <class Make, class Expect>
stage own(const std::string& name, Make make, Expect expect) {
  return {name, [=](chain_builder& chain, arena& memory) { chain.append_own(make(memory)); }, expect};
}

template <class Make, class Expect>
stage switched(const std::string& name, const argument<int>& on, Make make, Expect expect) {
  return own(
      text(name, " if ", on),
      [=](arena& memory) { return user::switched<decltype(make(memory))>{make(memory), on.store(memory)}; },
      [=](row& r) {
        if (on.value_or(r.index(), 0) != 0) expect(r);
      });
}

}  // namespace

stage temperature(const argument<float>& t) {
  return built_in(
      text("temperature(", t, ")"), [=](arena& memory) { return lk::temperature(t.store(memory)); },
      [=](row& r) {
        const float value = t.value_or(r.index(), 1);
        if (value < 1e-5f) return r.keep_first(1);
        if (value == 1 || std::isnan(value)) return;
        const bool is_exact = value == std::exp2(std::round(std::log2(value)));
        r.map_in_order(is_exact ? 0 : 3, [&](double score) { return score / value; });
      });
}

stage top_k(const argument<int>& k) {
  return built_in(
      text("top_k(", k, ")"), [=](arena& memory) { return lk::top_k(k.store(memory)); },
      [=](row& r) {
        if (const int count = k.value_or(r.index(), 0); count > 0) r.keep_first(count);
      });
}

stage top_p(const argument<float>& p, const argument<int>& min_keep, lk::crossing entry) {
  const bool drop = entry == lk::crossing::drop;
  return built_in(
      text("top_p(", p, ", min_keep ", min_keep, drop ? ", drop_crossing)" : ")"),
      [=](arena& memory) {
        return lk::top_p(p.store(memory), {.min_keep = min_keep.store(memory), .drop_crossing = drop});
      },
      [=](row& r) {
        const float share = p.value_or(r.index(), 1);
        if (share < 1) r.keep_mass(share, drop, min_keep.value_or(r.index(), 1));
      });
}

stage min_p(const argument<float>& p, const argument<int>& min_keep) {
  return built_in(
      text("min_p(", p, ", min_keep ", min_keep, ")"),
      [=](arena& memory) { return lk::min_p(p.store(memory), {.min_keep = min_keep.store(memory)}); },
      [=](row& r) {
        const double share = p.value_or(r.index(), 0);
        if (!(share > 0)) return;
        const double distance = -std::log(std::min(share, 1.0) * (1 - slack));
        r.keep_within([&](std::size_t /*count*/) { return distance; }, 4 * ulp * (1 + distance),
                      min_keep.value_or(r.index(), 1));
      });
}

stage add_table(const matrix& table, const argument<int>& on) {
  std::vector<float> flat;
  for (const auto& of_row : table) flat.insert(flat.end(), of_row.begin(), of_row.end());
  const auto width = std::ssize(table.at(0));
  return switched(
      "add_table", on, [=](arena& memory) { return user::add_table{memory.copy_of(flat).data(), width}; },
      [=](row& r) { r.map_and_sort(0, [&](double score, int id) { return score + table[r.index()][id]; }); });
}

stage soft_cap(float cap, const argument<int>& on) {
  return switched(
      text("soft_cap(", cap, ")"), on, [=](arena& /*memory*/) { return user::soft_cap{cap}; },
      [=](row& r) {
        r.map_in_order(4, [&](double score) { return cap * std::tanh(double{static_cast<float>(score) / cap}); });
      });
}

stage top_a(const argument<float>& a, const argument<int>& on) {
  return switched(
      text("top_a(", a, ")"), on, [=](arena& memory) { return user::top_a{a.store(memory)}; },
      [=](row& r) {
        const double share = a.value_or(r.index(), 0);
        if (share == 0 || r.possibly() == 0) return;
        // The stage adds numbers of the size of the best score, and twice that score may overflow.
        const double size = std::abs(r.best()) < 1e38 ? std::abs(r.best()) : INFINITY;
        const double error = 4 * ulp * (size + 30) + r.mass_error() + 2 * r.largest_error();
        r.keep_within([&](std::size_t count) { return std::log(r.mass(count) / share); }, error, 1);
      });
}

stage fold(const argument<float>& centre) {
  return own(
      text("fold(", centre, ")"), [=](arena& memory) { return user::fold{centre.store(memory)}; },
      [=](row& r) {
        const float at = centre.value_or(r.index(), NAN);
        if (!std::isnan(at)) r.map_and_sort(0, [&](double score, int /*id*/) { return -std::abs(score - at); });
      });
}

stage remove_below(const argument<float>& limit) {
  return own(
      text("remove_below(", limit, ")"), [=](arena& memory) { return user::remove_below{limit.store(memory)}; },
      [=](row& r) {
        const float least = limit.value_or(r.index(), NAN);
        r.map_in_order(0, [&](double score) { return score < least ? NAN : score; });
      });
}

stage near_best(float distance, int min_keep, const argument<int>& on) {
  return switched(
      text("near_best(", distance, ", min_keep ", min_keep, ")"), on,
      [=](arena& /*memory*/) { return user::near_best{distance, min_keep}; },
      [=](row& r) {
        if (r.possibly() == 0) return;
        r.keep_within([&](std::size_t /*count*/) { return distance; }, ulp * (std::abs(r.best()) + distance), min_keep);
      });
}

}  // namespace llmkit_test
