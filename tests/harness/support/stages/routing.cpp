// The stages of routers.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <span>
#include <vector>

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

void divide_by(estimate sum, row& r) {
  const double total = sum.value;
  const double share = sum.error / std::abs(total);
  if (!(share < 0.01) || std::abs(total) < 1e-36 || std::abs(total) > 1e37) return r.give_up();
  r.map_and_sort([&](double score, int /*id*/) {
    return estimate{score / total, std::abs(score / total) * (1.02 * share + 4 * ulp)};
  });
}

/// The probability of the first of `entries` among itself and its rivals.
estimate share_of_first(std::span<const reference::entry> entries, double jitter) {
  const reference::entry& first = entries.front();
  const auto rivals = [&](int lean) {
    double sum = 0;
    for (const reference::entry& each : entries) {
      const double doubt = each.kin == first.kin ? 0 : each.error + first.error;
      const double depth = std::max(double{first.score} - each.score - lean * doubt, 0.0);
      const double magnitude = std::max(std::abs(each.score), first.score) + lean * doubt;
      const double reach = 2 * jitter * (1 + slack + lean * 4 * ulp) * magnitude + lean * FLT_MIN;
      if (depth == 0 || depth <= reach) sum += std::exp(-depth) * (1 + lean * exp_error(depth));
    }
    return sum;
  };
  return estimate::between(1 / rivals(+1), 1 / rivals(-1));
}

void mix_best_two(float jitter, row& r) {
  const std::vector<reference::entry> all = r.entries();
  const auto is_firmly_ahead = [&](std::size_t place) {
    return std::ranges::all_of(std::span(all).subspan(place + 1), [&, own = all[place]](const reference::entry& later) {
      return later.kin == own.kin || later.score + later.error < own.score - own.error;
    });
  };
  if (r.surely() != r.possibly() || !is_firmly_ahead(0) || (all.size() > 1 && !is_firmly_ahead(1))) return r.give_up();
  r.remove_if([&](int id) { return id != all[0].id && id != all.at(1).id; });
  r.map_and_sort([&](double /*score*/, int id) {
    return share_of_first(std::span(all).subspan(id == all[0].id ? 0 : 1), jitter);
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
        const float own = epsilon.value_or(r.index(), NAN);
        if (!std::isnan(own) && !r.is_dead()) divide_by({r.sum().value + own, r.sum().error}, r);
      }));
}

stage clamped_normalize(const argument<float>& min_sum) {
  return may_reorder_merged(built_in(
      text("clamped_normalize(", min_sum, ")"),
      [=](arena& memory) { return lk::clamped_normalize(min_sum.store(memory)); },
      [=](row& r) {
        const double own = min_sum.value_or(r.index(), NAN);
        if (std::isnan(own) || r.is_dead()) return;
        divide_by(estimate::between(std::max(r.sum().leaning(-1), own), std::max(r.sum().leaning(+1), own)), r);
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

stage scale_each(const value_table& factors) {
  return may_reorder_merged(built_in(
      text("scale_each(", factors, ")"), [=](arena& memory) { return lk::scale_each(factors.store(memory)); },
      [=](row& r) {
        const auto own = factors.or_empty(r.index());
        if (!own.empty()) r.map_and_sort([&](double score, int id) { return estimate{score * own[id]}; });
      }));
}

stage softcap(const argument<float>& cap) {
  return built_in(
      text("softcap(", cap, ")"), [=](arena& memory) { return lk::softcap(cap.store(memory)); },
      [=](row& r) {
        const double own = cap.value_or(r.index(), 0);
        if (!(own > 0 && own < 1e30)) return;
        r.map_in_order(8, [&](double score) { return own * std::tanh(score / own); }, 16 * own * FLT_MIN);
      });
}

stage sparse_mixer(const argument<float>& jitter) {
  return may_reorder_merged(built_in(
      text("sparse_mixer(", jitter, ")"), [=](arena& memory) { return lk::sparse_mixer(jitter.store(memory)); },
      [=](row& r) {
        if (const float own = jitter.value_or(r.index(), NAN); own >= 0 && !r.is_dead()) mix_best_two(own, r);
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
