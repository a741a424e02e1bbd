// The stages of routers.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "support/stages/common.hpp"

namespace llmkit_test {
namespace {

using reference::row;

/// An exponential below this may be 0.
constexpr double least_power = 4 * FLT_MIN;

/// The share by which `exp(-depth)`, and a few operations on it, may be off.
double exp_error(double depth) { return (12 + 2 * std::clamp(depth, 0.0, 100.0)) * ulp; }

template <class Chain, class Expect>
stage plain(const std::string& name, const Chain& chain, Expect expect) {
  return may_reorder_merged(built_in(
      name, [=](arena& /*memory*/) { return chain; },
      [=](row& r) {
        if (!r.is_dead()) expect(r);
      }));
}

void divide_by_sum(float epsilon, row& r) {
  const estimate sum = r.sum();
  const double total = sum.value + epsilon;
  const double share = sum.error / std::abs(total);
  if (!(share < 0.01) || std::abs(total) < 1e-36 || std::abs(total) > 1e37) return r.give_up();
  r.map_and_sort([&](double score, int /*id*/) {
    return estimate{score / total, std::abs(score / total) * (1.02 * share + 4 * ulp)};
  });
}

}  // namespace

stage sigmoid() {
  return plain("sigmoid", lk::sigmoid(), [](row& r) {
    r.map_and_sort([](double score, int /*id*/) {
      const double value = 1 / (1 + std::exp(-score));
      return estimate{value, value * exp_error(-score) + least_power};
    });
  });
}

stage softmax() {
  return plain("softmax", lk::softmax(), [](row& r) {
    const estimate log_mass = estimate::between(r.log_mass(-1), r.log_mass(+1));
    if (!(log_mass.error < 0.01)) return r.give_up();
    const double best = r.best();
    r.map_and_sort([&](double score, int /*id*/) {
      const double value = std::exp(score - best - log_mass.value);
      return estimate{value, value * (1.02 * log_mass.error + exp_error(best - score + log_mass.value)) + least_power};
    });
  });
}

stage sqrt_softplus() {
  return plain("sqrt_softplus", lk::sqrt_softplus(), [](row& r) {
    r.map_and_sort([](double score, int /*id*/) {
      const double value = std::sqrt(std::max(score, 0.0) + std::log1p(std::exp(-std::abs(score))));
      return estimate{value, value * exp_error(-score) + std::sqrt(least_power)};
    });
  });
}

stage normalize(const argument<float>& epsilon) {
  return may_reorder_merged(built_in(
      text("normalize(", epsilon, ")"), [=](arena& memory) { return lk::normalize(epsilon.store(memory)); },
      [=](row& r) {
        if (const float own = epsilon.value_or(r.index(), NAN); !std::isnan(own) && !r.is_dead()) divide_by_sum(own, r);
      }));
}

stage scale(const argument<float>& factor) {
  return may_reorder_merged(built_in(
      text("scale(", factor, ")"), [=](arena& memory) { return lk::scale(factor.store(memory)); },
      [=](row& r) {
        const float own = factor.value_or(r.index(), 1);
        if (own != 1) r.map_and_sort([&](double score, int /*id*/) { return estimate{score * own}; });
      }));
}

stage bias(const value_table& values) {
  return may_reorder_merged(built_in(
      text("bias(", values, ")"), [=](arena& memory) { return lk::bias(values.store(memory)); },
      [=](row& r) {
        const auto own = values.or_empty(r.index());
        if (!own.empty()) r.map_and_sort([&](double score, int id) { return estimate{score + own[id]}; });
      }));
}

stage best_groups(lk::group_choice choice) {
  stage made = plain(text("top_groups(", choice.groups, ", keep ", choice.keep, ", best ", choice.best,
                          choice.zero_rejected ? ", zero_rejected)" : ")"),
                     lk::top_groups(choice), [=](row& r) {
                       if (choice.keep < choice.groups)
                         r.keep_groups(choice.groups, choice.keep, choice.best, choice.zero_rejected);
                     });
  made.groups = choice;
  return made;
}

stage pick(const id_table& ids) {
  const auto expect = [=](row& r) {
    const auto own = ids.or_empty(r.index());
    if (own.empty()) return;
    r.remove_if([&](int id) { return !contains(own, id); });
    r.map_and_sort([&](double /*score*/, int id) {
      return estimate{static_cast<double>(own.end() - std::ranges::find(own, id))};
    });
  };
  return built_in(
      text("pick(", ids, ")"), [=](arena& memory) { return lk::pick(ids.store(memory)); }, expect, ids.width());
}

stage start_choice() {
  return plain("choose_by(", lk::chain(lk::detail::choice_start{}), [](row& r) { r.start_choice(); });
}

stage end_choice() {
  return plain(")", lk::chain(lk::detail::choice_end{}), [](row& r) { r.end_choice(); });
}

}  // namespace llmkit_test
