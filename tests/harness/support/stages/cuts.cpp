// The stages that read nothing but the row.
#include <algorithm>
#include <cmath>

#include "support/stages/common.hpp"

namespace llmkit_test {
namespace {

using reference::row;

constexpr float greedy_below = 1e-5f;

void divide_by(float t, row& r) {
  if (t < greedy_below) return r.keep_first(1);
  if (t == 1 || std::isnan(t)) return;
  const bool is_exact = t == std::exp2(std::round(std::log2(t)));
  r.map_in_order(is_exact ? 0 : 3, [&](double score) { return score / t; });
}

void divide_by_entropy(double lowest, double highest, double exponent, row& r) {
  const estimate entropy = r.entropy();
  const auto t_leaning = [&](int lean) {
    const double evenness = std::max(entropy.leaning(lean), 0.0) / std::log(static_cast<double>(r.possibly()));
    return (lowest + (highest - lowest) * std::pow(evenness, exponent)) * (1 + lean * 32 * ulp);
  };
  const estimate t = estimate::between(t_leaning(-1), t_leaning(+1));
  if (t.leaning(+1) < greedy_below) return r.keep_first(1);
  if (t.leaning(-1) < greedy_below || t.error > 0.01 * t.value) return r.give_up();
  r.map_in_order(3 + t.error / t.leaning(-1) / ulp, [&](double score) { return score / t.value; });
}

}  // namespace

stage temperature(const argument<float>& t) {
  return built_in(
      text("temperature(", t, ")"), [=](arena& memory) { return lk::temperature(t.store(memory)); },
      [=](row& r) { divide_by(t.value_or(r.index(), 1), r); });
}

stage dynamic_temperature(const argument<float>& t, const argument<float>& delta, const argument<float>& exponent) {
  return built_in(
      text("dynamic_temperature(", t, ", ", delta, ", ", exponent, ")"),
      [=](arena& memory) {
        return lk::dynamic_temperature(t.store(memory), delta.store(memory), exponent.store(memory));
      },
      [=](row& r) {
        const float middle = t.value_or(r.index(), NAN);
        const double range = delta.value_or(r.index(), 0);
        if (!std::isfinite(middle) || !(range > 0) || r.possibly() <= 1) return divide_by(middle, r);
        if (r.surely() != r.possibly()) return r.give_up();
        divide_by_entropy(std::max(0.0, middle - range), middle + range, exponent.value_or(r.index(), 1), r);
      });
}

stage top_k(const argument<int>& k) {
  stage made = built_in(
      text("top_k(", k, ")"), [=](arena& memory) { return lk::top_k(k.store(memory)); },
      [=](row& r) {
        if (const int count = k.value_or(r.index(), 0); count > 0) r.keep_first(count);
      });
  made.needs_experts = k.how == passed::as_number ? k.values.at(0) : 0;
  return made;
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
        r.keep_within([&](int lean) { return r.depth_of_best(lean) + distance + lean * 4 * ulp * (1 + distance); },
                      min_keep.value_or(r.index(), 1));
      });
}

stage above(const argument<float>& threshold) {
  return built_in(
      text("above(", threshold, ")"), [=](arena& memory) { return lk::above(threshold.store(memory)); },
      [=](row& r) {
        const float bar = threshold.value_or(r.index(), NAN);
        r.map_in_order(0, [&](double score) { return score <= bar ? NAN : score; });
      });
}

stage typical(const argument<float>& p, const argument<int>& min_keep) {
  return may_reorder_merged(built_in(
      text("typical(", p, ", min_keep ", min_keep, ")"),
      [=](arena& memory) { return lk::typical(p.store(memory), {.min_keep = min_keep.store(memory)}); },
      [=](row& r) {
        const float share = p.value_or(r.index(), 1);
        if (share < 1) r.keep_typical_mass(share, min_keep.value_or(r.index(), 1));
      }));
}

stage epsilon_cutoff(const argument<float>& epsilon, const argument<int>& min_keep) {
  return built_in(
      text("epsilon_cutoff(", epsilon, ", min_keep ", min_keep, ")"),
      [=](arena& memory) { return lk::epsilon_cutoff(epsilon.store(memory), {.min_keep = min_keep.store(memory)}); },
      [=](row& r) {
        const double least = epsilon.value_or(r.index(), 0);
        if (!(least > 0)) return;
        r.keep_within([&](int lean) { return depth_to_reach({std::log(least)}, r, lean); },
                      min_keep.value_or(r.index(), 1));
      });
}

stage eta_cutoff(const argument<float>& epsilon, const argument<int>& min_keep) {
  return built_in(
      text("eta_cutoff(", epsilon, ", min_keep ", min_keep, ")"),
      [=](arena& memory) { return lk::eta_cutoff(epsilon.store(memory), {.min_keep = min_keep.store(memory)}); },
      [=](row& r) {
        const double least = epsilon.value_or(r.index(), 0);
        if (!(least > 0) || r.is_dead()) return;
        const estimate entropy = r.entropy();
        const auto bar = [&](int lean) {
          return std::min(std::log(least), std::log(least) / 2 - entropy.leaning(lean));
        };
        r.keep_within([&](int lean) { return depth_to_reach({bar(lean)}, r, lean); }, min_keep.value_or(r.index(), 1));
      });
}

stage top_n_sigma(const argument<float>& n) {
  return built_in(
      text("top_n_sigma(", n, ")"), [=](arena& memory) { return lk::top_n_sigma(n.store(memory)); },
      [=](row& r) {
        const double count = n.value_or(r.index(), 0);
        if (!(count > 0)) return;
        r.keep_within(
            [&](int lean) { return r.depth_of_best(lean) + count * (1 + slack) * r.deviation().leaning(lean); }, 1);
      });
}

stage xtc(const argument<float>& threshold, const argument<float>& probability, const id_table& protected_ids) {
  return may_reorder_merged(built_in(
      text("xtc(", threshold, ", ", probability, ", protected ", protected_ids, ")"),
      [=](arena& memory) {
        return lk::xtc(threshold.store(memory), probability.store(memory), {protected_ids.store(memory)});
      },
      [=](row& r) {
        const double least = threshold.value_or(r.index(), 0);
        if (!(least > 0 && r.coin() < probability.value_or(r.index(), 0))) return;
        r.keep_last_within([&](int lean) { return depth_to_reach({std::log(least)}, r, lean); },
                           [&](int id) { return contains(protected_ids.or_empty(r.index()), id); });
      }));
}

}  // namespace llmkit_test
