// The stages that read lists and histories.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "reference/history.hpp"
#include "support/stages/common.hpp"

namespace llmkit_test {
namespace {

using reference::row;
using reference::tokens;
using reference::weights;

/// Changes the scores of the ids in `found` to `change(score, found[id])`.
template <class Found, class Change>
void change_found(const Found& found, row& r, Change change) {
  r.map_and_sort([&](double score, int id) {
    const auto own = found.find(id);
    return own == found.end() ? estimate{score} : change(score, own->second);
  });
}

class bias_sums {
 public:
  void add(std::int64_t id, double value) {
    sum& own = sums_[id];
    own = {own.value + value, own.size + std::abs(value), own.count + 1};
  }

  void apply_to(row& r) const {
    change_found(sums_, r,
                 [](double score, sum own) { return estimate{score + own.value, own.count > 1 ? ulp * own.size : 0}; });
  }

 private:
  struct sum {
    double value = 0;
    double size = 0;
    int count = 0;
  };

  std::unordered_map<std::int64_t, sum> sums_;
};

void remove_where_listed_is(bool is_listed, tokens ids, row& r) {
  const std::unordered_set<std::int64_t> listed(ids.begin(), ids.end());
  r.remove_if([&](int id) { return listed.contains(id) == is_listed; });
}

tokens without_padding(tokens marker) {
  return {marker.begin(), std::ranges::find_if(marker, [](std::int64_t id) { return id < 0; })};
}

void force(std::int64_t token, row& r) {
  const auto found = std::ranges::find(r.entries(), token, &reference::entry::id);
  if (found == r.entries().end()) return;
  if (!found->sure) r.give_up();
  r.remove_if([&](int id) { return id != token; });
}

/// The slots are in the opposite order to the rows. Short histories are counted in 16 bits.
lk::token_counts counts_of(const history& past, const window& options, arena& memory) {
  const int slots = options.counted_rows;
  const int width = options.counted_ids;
  const int words = (width + 31) / 32;
  std::vector<std::uint32_t> counts(static_cast<std::size_t>(slots) * width);
  std::vector<std::uint32_t> bits(static_cast<std::size_t>(slots) * words);
  std::vector<int> slot_of_row;
  for (int row = 0; row < slots; ++row) {
    const std::size_t slot = slots - 1 - row;
    const tokens all = past.or_empty(row);
    const std::size_t prompt = all.size() - past.or_empty(row, true).size();
    slot_of_row.push_back(all.empty() ? -1 : static_cast<int>(slot));
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i] < 0 || all[i] >= width) continue;
      if (i < prompt) bits[slot * words + all[i] / 32] |= 1u << all[i] % 32;
      if (i >= prompt) ++counts[slot * width + all[i]];
    }
  }

  const auto stored_slots = memory.copy_of(slot_of_row);
  const auto table = [&](const auto& entries, int each) {
    return lk::per_row(lk::rows(memory.copy_of(entries), slots, each), stored_slots);
  };
  if (past.tokens.width() > 1000) return {table(counts, width), table(bits, words)};
  return {table(std::vector<std::int16_t>(counts.begin(), counts.end()), width), table(bits, words)};
}

/// `change(score, penalty, weights, row)` gives a token's new score.
template <class Make, class Change>
stage penalty_stage(const char* name, Make make, const argument<float>& penalty, float off, const history& past,
                    const window& options, Change change) {
  return built_in(
      text(name, "(", penalty, ", ", past, ", sustain ", options.sustain, ", decay ", options.decay,
           options.counted_ids > 0 ? ", as counts" : "", options.skip_prompt ? ", skip_prompt)" : ")"),
      [=](arena& memory) {
        const lk::penalty_options stored{options.sustain.store(memory), options.decay.store(memory),
                                         options.skip_prompt};
        if (options.counted_ids > 0)
          return lk::dynamic_chain(make(penalty.store(memory), counts_of(past, options, memory), stored));
        return lk::dynamic_chain(make(penalty.store(memory), past.store(memory), stored));
      },
      [=](row& r) {
        const double value = penalty.value_or(r.index(), off);
        if (value == off || std::isnan(value)) return;
        const auto seen =
            reference::weights_in(past.or_empty(r.index(), options.skip_prompt),
                                  options.sustain.value_or(r.index(), -1), options.decay.value_or(r.index(), 0));
        change_found(seen, r, [&](double score, weights own) -> estimate { return change(score, value, own, r); });
      },
      past.tokens.width());
}

}  // namespace

stage logit_bias(const id_table& ids, const value_table& values) {
  return built_in(
      text("logit_bias(", ids, ", ", values, ")"),
      [=](arena& memory) { return lk::logit_bias(ids.store(memory), values.store(memory)); },
      [=](row& r) {
        const auto own_ids = ids.or_empty(r.index());
        const auto own_values = values.or_empty(r.index());
        bias_sums sums;
        for (std::size_t i = 0; i < std::min(own_ids.size(), own_values.size()); ++i)
          sums.add(own_ids[i], own_values[i]);
        sums.apply_to(r);
      },
      ids.width());
}

stage ban(const id_table& ids) {
  return built_in(
      text("ban(", ids, ")"), [=](arena& memory) { return lk::ban(ids.store(memory)); },
      [=](row& r) { remove_where_listed_is(true, ids.or_empty(r.index()), r); }, ids.width());
}

stage allow(const id_table& ids) {
  return built_in(
      text("allow(", ids, ")"), [=](arena& memory) { return lk::allow(ids.store(memory)); },
      [=](row& r) {
        if (const tokens own = ids.or_empty(r.index()); !own.empty()) remove_where_listed_is(false, own, r);
      },
      ids.width());
}

stage bitmask(const mask_table& words) {
  return may_reorder_merged(built_in(
      text("bitmask(", words, ")"), [=](arena& memory) { return lk::bitmask(words.store(memory)); },
      [=](row& r) { keep_masked(words, r); }));
}

stage repetition_penalty(const argument<float>& penalty, const history& past, const window& options) {
  return penalty_stage(
      "repetition_penalty", [](const auto&... all) { return lk::repetition_penalty(all...); }, penalty, 1, past,
      options,
      [](double score, double value, weights own, row& r) -> estimate {
        const double full = score > 0 ? score / value : score * value;
        if (own.largest == 1) return {full, r.fast_math() ? 2 * ulp * std::abs(full) : 0};
        if (std::abs(full) > FLT_MAX) r.give_up();  // in float, the way there overflows
        return {score + own.largest * (full - score), 4 * ulp * (std::abs(score) + std::abs(full))};
      });
}

stage presence_penalty(const argument<float>& penalty, const history& past, const window& options) {
  return penalty_stage(
      "presence_penalty", [](const auto&... all) { return lk::presence_penalty(all...); }, penalty, 0, past, options,
      [](double score, double value, weights own, row& /*r*/) -> estimate {
        return {score - value * own.largest, own.largest == 1 ? 0 : 4 * ulp * std::abs(value)};
      });
}

stage frequency_penalty(const argument<float>& penalty, const history& past, const window& options) {
  return penalty_stage(
      "frequency_penalty", [](const auto&... all) { return lk::frequency_penalty(all...); }, penalty, 0, past, options,
      [](double score, double value, weights own, row& /*r*/) -> estimate {
        return {score - value * own.sum, 4 * ulp * std::abs(value) * own.sum};
      });
}

stage dry(const argument<float>& multiplier, const history& past, const dry_options& options) {
  return searching_history(built_in(
      text("dry(", multiplier, ", ", past, ", base ", options.base, ", allowed_length ", options.allowed_length,
           ", last_n ", options.last_n, ", breakers ", options.breakers, ", breaker_ends ",
           options.breaker_ends.value_or(id_table()), ")"),
      [=](arena& memory) {
        return lk::dry(multiplier.store(memory), past.store(memory),
                       {options.base.store(memory), options.allowed_length.store(memory), options.last_n.store(memory),
                        options.breakers.store(memory), options.breaker_ends.value_or(id_table()).store(memory)});
      },
      [=](row& r) {
        const double strength = multiplier.value_or(r.index(), 0);
        const double base = options.base.value_or(r.index(), 0);
        if (!(strength > 0 && base >= 1)) return;
        const int allowed = options.allowed_length.value_or(r.index(), 0);
        const int last_n = options.last_n.value_or(r.index(), -1);
        const tokens listed = options.breakers.or_empty(r.index());
        const std::vector<tokens> breakers =
            options.breaker_ends ? reference::sequences_in(listed, options.breaker_ends->or_empty(r.index()))
                                 : reference::one_by_one(listed);
        const auto is_breaker = [&](std::int64_t id) {
          return std::ranges::any_of(breakers, [&](tokens breaker) { return breaker.size() == 1 && breaker[0] == id; });
        };
        const tokens all = past.or_empty(r.index());

        auto runs = reference::runs_in(last_n >= 0 && last_n < std::ssize(all) ? all.last(last_n) : all, breakers);
        std::erase_if(runs,
                      [&](const auto& run) { return run.second < std::max(allowed, 1) || is_breaker(run.first); });
        change_found(runs, r, [&](double score, double length) {
          const double exponent = std::min((length - allowed) * std::log(base), 60.0);
          const double cost = strength * std::exp(exponent);
          return estimate{score - cost, (8 + 4 * exponent) * ulp * cost};
        });
      },
      past.tokens.width()));
}

stage no_repeat_ngram(const argument<int>& n, const history& past) {
  return searching_history(built_in(
      text("no_repeat_ngram(", n, ", ", past, ")"),
      [=](arena& memory) { return lk::no_repeat_ngram(n.store(memory), past.store(memory)); },
      [=](row& r) {
        const int length = n.value_or(r.index(), 0);
        if (length <= 0) return;
        const auto runs = reference::runs_in(past.or_empty(r.index()), {});
        r.remove_if([&](int id) { return runs.contains(id) && runs.at(id) >= length - 1; });
      },
      past.tokens.width()));
}

stage sequence_bias(const id_table& sequences, const id_table& ends, const value_table& biases, const history& past) {
  return built_in(
      text("sequence_bias(", sequences, ", ", ends, ", ", biases, ", ", past, ")"),
      [=](arena& memory) {
        return lk::sequence_bias({sequences.store(memory), ends.store(memory)}, biases.store(memory),
                                 past.store(memory));
      },
      [=](row& r) {
        const auto seen = past.of_row(r.index());
        if (!seen) return;
        const std::vector<tokens> own =
            reference::sequences_in(sequences.or_empty(r.index()), ends.or_empty(r.index()));
        const auto own_biases = biases.or_empty(r.index());
        bias_sums sums;
        for (std::size_t j = 0; j < std::min(own.size(), own_biases.size()); ++j) {
          if (own[j].empty() || !reference::ends_with(*seen, own[j].first(own[j].size() - 1))) continue;
          sums.add(own[j].back(), own_biases[j]);
        }
        sums.apply_to(r);
      },
      biases.width());
}

stage min_tokens(const argument<int>& count, const id_table& ids, const history& past) {
  stage made = built_in(
      text("min_tokens(", count, ", ", ids, ", ", past, ")"),
      [=](arena& memory) { return lk::min_tokens(count.store(memory), ids.store(memory), past.store(memory)); },
      [=](row& r) {
        const auto generated = past.of_row(r.index(), true);
        if (generated && std::ssize(*generated) < count.value_or(r.index(), 0)) {
          remove_where_listed_is(true, ids.or_empty(r.index()), r);
        }
      },
      ids.width());
  made.gives_way = true;
  return made;
}

stage thinking_budget(const argument<int>& budget, const thinking_markers& markers, const history& past) {
  return searching_history(built_in(
      text("thinking_budget(", budget, ", open ", markers.open, ", close ", markers.close, ", message ",
           markers.message, ", ", past, ")"),
      [=](arena& memory) {
        return lk::thinking_budget(
            budget.store(memory),
            {markers.open.store(memory), markers.close.store(memory), markers.message.store(memory)},
            past.store(memory));
      },
      [=](row& r) {
        const int most = budget.value_or(r.index(), -1);
        const tokens open = without_padding(markers.open.or_empty(r.index()));
        const tokens close = without_padding(markers.close.or_empty(r.index()));
        if (most < 0 || open.empty() || close.empty() || std::ssize(past.or_empty(r.index(), true)) < most) return;
        const auto thought = reference::open_thought(past.or_empty(r.index()), open, close);
        if (!thought || std::ssize(*thought) < most) return;

        const tokens message = without_padding(markers.message.or_empty(r.index()));
        std::vector<std::int64_t> forced(message.begin(), message.end());
        forced.insert(forced.end(), close.begin(), close.end());
        std::size_t done = forced.size() - 1;
        while (!reference::ends_with(*thought, tokens(forced).first(done))) --done;
        force(forced[done], r);
      }));
}

}  // namespace llmkit_test
