// The stages that learn from each draw.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "support/stages/common.hpp"

namespace llmkit_test {
namespace {

using reference::row;

constexpr double ln_2 = std::numbers::ln2;

/// `make(memory, states)` returns the library's stage; `expect(row, fields)` changes the row and returns its lesson.
template <class State, class Make, class Expect>
stage with_state(const std::string& name, const matrix& state, Make make, Expect expect) {
  std::vector<State> first;
  std::string values;
  for (const std::vector<float>& fields : state) {
    auto& [one, other] = first.emplace_back();
    one = fields.at(0);
    other = static_cast<decltype(other)>(fields.at(1));
    values += text(" (", one, " ", other, ")");
  }
  const auto fields_of = [](const State& own) {
    const auto [one, other] = own;
    return std::vector<float>{one, static_cast<float>(other)};
  };
  return {name + " from" + values,
          [=](chain_builder& chain, arena& memory) {
            chain.append(make(memory, store_states(first, fields_of, chain, memory)));
          },
          [=](row& r) {
            reference::lesson learnt = r.is_dead() ? nullptr : expect(r, state.at(r.index()));
            r.lessons.push_back(std::move(learnt));
          },
          false,
          false,
          state};
}

}  // namespace

stage mirostat(const argument<float>& tau, const argument<float>& eta, const matrix& state) {
  return with_state<lk::mirostat_state>(
      text("mirostat(", tau, ", ", eta, ")"), state,
      [=](arena& memory, auto states) { return lk::mirostat(tau.store(memory), eta.store(memory), states); },
      [=](row& r, const std::vector<float>& fields) -> reference::lesson {
        const double aim = tau.value_or(r.index(), 0);
        const double rate = eta.value_or(r.index(), NAN);
        if (!(aim > 0) || std::isnan(rate)) return nullptr;
        const double mu = fields[1] != 0 ? fields[0] : 2 * aim;
        r.keep_within([&](int lean) { return depth_to_reach({-mu * ln_2}, r, lean); }, 1);
        return [=, left = r](int token) -> std::vector<estimate> {
          const estimate logprob = left.logprob(token);
          const double next = mu - rate * (-logprob.value / ln_2 - aim);
          return {{next, std::abs(rate) * logprob.error / ln_2 + 4 * ulp * (std::abs(mu) + std::abs(next))}, {1}};
        };
      });
}

stage adaptive_p(const argument<float>& target, const argument<float>& decay, const matrix& state) {
  return with_state<lk::adaptive_p_state>(
      text("adaptive_p(", target, ", ", decay, ")"), state,
      [=](arena& memory, auto states) { return lk::adaptive_p(target.store(memory), decay.store(memory), states); },
      [=](row& r, const std::vector<float>& fields) -> reference::lesson {
        const double aim = target.value_or(r.index(), -1);
        const double kept = decay.value_or(r.index(), -1);
        if (!(aim >= 0 && kept >= 0 && kept < 1)) return nullptr;
        const double weight = fields[1] != 0 ? fields[1] : 1 / (1 - kept);
        const double total = fields[1] != 0 ? fields[0] : aim * weight;
        const double goal = std::clamp(2 * aim - total / weight, 0.0, 1.0);

        const row seen = r;
        const estimate log_mass = estimate::between(r.log_mass(-1), r.log_mass(+1));
        if (!(log_mass.error < 0.01)) r.give_up();
        r.map_and_sort([&](double score, int /*id*/) {
          const double logprob = std::min(score - seen.best() - log_mass.value, 0.0);
          const double p = std::exp(logprob);
          const double distance = std::abs(p - goal) / 0.3;
          const double p_error = p * (1.1 * log_mass.error + 4 * ulp * (1 - logprob)) + 8 * ulp * (1 + aim);
          return estimate{5 - 10 * distance * distance / (1 + distance), p_error * 10 / 0.3 + 64 * ulp};
        });
        return [=](int token) -> std::vector<estimate> {
          const estimate logprob = seen.logprob(token);
          const estimate p = estimate::between(std::exp(logprob.leaning(-1)), std::exp(logprob.leaning(+1)));
          return {{p.value + kept * total, p.error + 8 * ulp * (total + 1e-30)},
                  {1 + kept * weight, 8 * ulp * (1 + weight)}};
        };
      });
}

}  // namespace llmkit_test
