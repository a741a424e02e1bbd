// The stages of backend/user_stages.hpp.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "reference/history.hpp"
#include "support/stages/common.hpp"

namespace llmkit_test {
namespace {

using reference::row;

template <class Make, class Expect>
stage own(const std::string& name, Make make, Expect expect) {
  return {name, [=](chain_builder& chain, arena& memory) { chain.append_own(make(memory)); }, expect, true, true};
}

template <class Make, class Expect>
stage switched(const std::string& name, const argument<int>& on, Make make, Expect expect) {
  return own(
      text(name, " if ", on),
      [=](arena& memory) { return user::switched<decltype(make(memory))>{make(memory), on.store(memory)}; },
      [=](row& r) {
        if (on.value_or(r.index(), 0) != 0 && !r.is_dead()) expect(r);
      });
}

std::vector<float> fields_of(const user::observe::notes& notes) {
  const auto real = [](int whole) { return static_cast<float>(whole); };
  return {notes.row.max,         notes.row.max_logprob, notes.row.entropy,    notes.row.mean, notes.row.deviation,
          real(notes.row.count), real(notes.token.row), real(notes.token.id), notes.logprob,  real(notes.draws)};
}

std::vector<estimate> notes_on(const row& seen, int token) {
  const estimate depth = estimate::between(seen.depth_of_best(-1), seen.depth_of_best(+1));
  const estimate log_mass = estimate::between(seen.log_mass(-1), seen.log_mass(+1));
  const auto whole = [](auto number) { return static_cast<double>(number); };
  return {{seen.best() - depth.value, depth.error},
          {-depth.value - log_mass.value, depth.error + log_mass.error + 4 * ulp * (1 + log_mass.value)},
          seen.entropy(),
          seen.mean(),
          seen.deviation(),
          estimate::between(whole(seen.surely()), whole(seen.possibly())),
          {whole(seen.index())},
          {whole(token)},
          seen.logprob(token),
          {1}};
}

}  // namespace

stage add_table(const matrix& values, const argument<int>& on) {
  std::vector<float> flat;
  for (const auto& of_row : values) flat.insert(flat.end(), of_row.begin(), of_row.end());
  const auto width = std::ssize(values.at(0));
  return switched(
      "add_table", on, [=](arena& memory) { return user::add_table{memory.copy_of(flat).data(), width}; },
      [=](row& r) { r.map_and_sort([&](double score, int id) { return estimate{score + values[r.index()][id]}; }); });
}

stage soft_cap(float cap, const argument<int>& on) {
  return switched(
      text("soft_cap(", cap, ")"), on, [=](arena& /*memory*/) { return user::soft_cap{cap}; },
      [=](row& r) {
        const int ulps = r.fast_math() ? 4 + (1 << 13) : 4;  // there `tanhf` is good to 2^-11
        r.map_in_order(ulps, [&](double score) { return cap * std::tanh(double{static_cast<float>(score) / cap}); });
      });
}

stage top_a(const argument<float>& a, const argument<int>& on) {
  return switched(
      text("top_a(", a, ")"), on, [=](arena& memory) { return user::top_a{a.store(memory)}; },
      [=](row& r) {
        const double share = a.value_or(r.index(), 0);
        if (share == 0) return;
        // The stage adds numbers of the size of the best score, and twice that score may overflow.
        const double error = std::abs(r.best()) < 1e38 ? 4 * ulp * (std::abs(r.best()) + 30) : INFINITY;
        r.keep_within(
            [&](int lean) { return 2 * r.depth_of_best(lean) + r.log_mass(lean) - std::log(share) + lean * error; }, 1);
      });
}

stage favour(const id_table& ids, float others_lose) {
  return may_reorder_merged(own(
      text("favour(", ids, ", ", others_lose, ")"),
      [=](arena& memory) { return user::favour{ids.store(memory), ids.width(), others_lose}; },
      [=](row& r) {
        std::unordered_map<std::int64_t, reference::weights> amounts;
        for (int i = 0; const std::int64_t id : ids.or_empty(r.index())) {
          const double amount = user::favour::amount_at(i++);
          reference::weights& so_far = amounts[id];
          so_far = {std::abs(amount) > std::abs(so_far.largest) ? amount : so_far.largest, so_far.sum + amount};
        }
        if (amounts.empty()) return;
        r.map_and_sort([&](double score, int id) {
          const auto found = amounts.find(id);
          return estimate{score +
                          (found == amounts.end() ? -others_lose : found->second.sum + 4 * found->second.largest)};
        });
      }));
}

stage own_mask(const mask_table& words) {
  return may_reorder_merged(own(
      text("own_mask(", words, ")"), [=](arena& memory) { return user::own_mask{words.store(memory)}; },
      [=](row& r) { keep_masked(words, r); }));
}

stage fold(const argument<float>& centre) {
  return own(
      text("fold(", centre, ")"), [=](arena& memory) { return user::fold{centre.store(memory)}; },
      [=](row& r) {
        const float at = centre.value_or(r.index(), NAN);
        if (!std::isnan(at)) r.map_and_sort([&](double score, int /*id*/) { return estimate{-std::abs(score - at)}; });
      });
}

stage centre_on_mean(const argument<int>& on) {
  return switched(
      "centre_on_mean", on, [](arena& /*memory*/) { return user::centre_on_mean{}; },
      [](row& r) {
        const estimate mean = r.mean();
        if (!(mean.error < 0.01)) return r.give_up();
        r.map_in_order(1, [&](double score) { return score - mean.value; }, mean.error);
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

stage echo(const history& past, const id_table& breakers, int at_least, int at_most) {
  return searching_history(may_reorder_merged(own(
      text("echo(", past, ", breakers ", breakers, ", ", at_least, " to ", at_most, ")"),
      [=](arena& memory) { return user::echo{past.store(memory), breakers.store(memory), at_least, at_most}; },
      [=](row& r) {
        const auto runs =
            reference::runs_in(past.or_empty(r.index()), reference::one_by_one(breakers.or_empty(r.index())));
        r.map_and_sort([&](double score, int id) {
          const auto run = runs.find(id);
          return estimate{score + (run != runs.end() && run->second >= at_least ? std::min(run->second, at_most) : 0)};
        });
      })));
}

stage observe(int rows) {
  const std::vector<user::observe::notes> blank(rows);
  return {"observe",
          [=](chain_builder& chain, arena& memory) {
            chain.append_own(user::observe{store_states(blank, fields_of, chain, memory)});
          },
          [](row& r) {
            reference::lesson learnt = [seen = r](int token) { return notes_on(seen, token); };
            r.lessons.push_back(std::move(learnt));
          },
          false,
          true,
          matrix(rows, fields_of({}))};
}

stage near_best(float distance, int min_keep, const argument<int>& on) {
  return switched(
      text("near_best(", distance, ", min_keep ", min_keep, ")"), on,
      [=](arena& /*memory*/) { return user::near_best{distance, min_keep}; },
      [=](row& r) {
        const double error = ulp * (std::abs(r.best()) + std::abs(distance));
        r.keep_within([&](int lean) { return r.depth_of_best(lean) + distance + lean * error; }, min_keep);
      });
}

}  // namespace llmkit_test
