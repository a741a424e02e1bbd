// Runs a chain on a narrow row. A static chain or an outline becomes straight code, and any other a loop over stages.
//
// The chain is compiled twice: for the spread row, up to the first cut that leaves a list, and for that list.
#pragma once

#include <cfloat>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <llmkit/core/optional_link.hpp>
#include <llmkit/core/status.hpp>
#include <llmkit/engine/chain/bind.hpp>
#include <llmkit/engine/common/fixed_point_sum.hpp>
#include <llmkit/engine/common/survey.hpp>
#include <llmkit/engine/common/sweep.hpp>
#include <llmkit/engine/narrow/cuts.hpp>
#include <llmkit/engine/narrow/groups.hpp>

namespace llmkit::detail {

/// To measure runs in a history takes memory as long as that history, and to search it for markers a whole block.
template <class Chain>
concept runs_narrow =
    !features_of<Chain>::sources::template contains<repeats> && features_of<Chain>::span_watchers::size == 0;

/// Whether a link becomes straight code, with no loop over stages.
template <class Link>
inline constexpr bool is_straight = !is_chain<Link>;

template <class... Links>
inline constexpr bool is_straight<static_chain<Links...>> = (is_straight<Links> && ...);

template <class Row, class Map>
LLMKIT_DETAIL_INLINE void map_narrow(Row& row, const Map& stage) {
  const auto mapped = [&](float score, int id) { return static_cast<float>(stage(score, coord{row.index(), id})); };
  if constexpr (takes_removed<Map> || keeps_order<Map>) {
    // The ceiling is `removed` for a removed score, and FLT_MAX for any other.
    row.transform_capped([&](float score, int id) { return mapped(score, row.id_in_row(id)); },
                         [](float score) { return multiply_add(score, 0x1p-100f, FLT_MAX); });
  } else {
    row.transform([&](float score, int id) { return score != removed ? clean(mapped(score, id)) : removed; });
  }
}

/// Collective.
template <class Row, class Bound, class Source>
LLMKIT_DETAIL_INLINE void touch_narrow(Row& row, const Bound& stage, const Source& source) {
  const auto& warp = row.warp();
  const auto for_each_mention = [&](auto visit) {
    for_each_index(warp, source.size(), [&](int i) {
      const touch mention = source[i];
      if (mention.id >= 0 && mention.id < row.width()) visit(static_cast<int>(mention.id), mention.amount);
    });
    warp.sync();
  };
  std::uint32_t* const peak_of_id = row.shared().tallies[0];
  std::uint32_t* const low_of_id = row.shared().tallies[1];
  std::uint32_t* const high_of_id = row.shared().tallies[2];
  warp.sync();
  for_each_index(warp, row.width(), [&](int id) { peak_of_id[id] = low_of_id[id] = high_of_id[id] = 0; });
  warp.sync();
  for_each_mention([&](int id, float amount) { warp.fetch_max(peak_of_id[id], peak_of(amount)); });
  for_each_mention([&](int id, float amount) {
    add_in_halves(warp, low_of_id[id], high_of_id[id], units_of(amount, peak_of_id[id]));
  });
  row.transform([&](float score, int id) {
    const coord at{row.index(), id};
    if (score == removed) return removed;
    if (peak_of_id[id] != 0) {
      return clean(static_cast<float>(stage(score, at, tally_of(peak_of_id[id], low_of_id[id], high_of_id[id]))));
    }
    if constexpr (map<Bound>) score = clean(static_cast<float>(stage(score, at)));
    return score;
  });
}

/// Collective. Partial sums may overflow where the whole does not, or with opposite signs. They are then scaled down.
template <class Row>
LLMKIT_DETAIL_INLINE float sum_of_live(const Row& row) {
  constexpr float headroom = 0x1p12f;  // more than a narrow row has entries
  const float sum = row.sum_of([](float score) { return score != removed ? score : 0; });
  if (fabsf(sum) <= FLT_MAX) [[likely]]
    return sum;
  return headroom * row.sum_of([](float score) { return score != removed ? product(score, 1 / headroom) : 0; });
}

/// Collective. Calls `use(statistics)`, unless the stage reads some and the row is dead. A narrow row has one layout,
/// so the sums that routers need can be plain floats.
template <class Bound, class Row, class Use>
LLMKIT_DETAIL_INLINE void with_stats(const Row& row, Use use) {
  constexpr stats needs = measures_for<Bound>;
  row_stats known{.index = row.index()};
  if constexpr (needs_of<Bound> == stats::sum && !filter_rule<Bound>) {
    if (!row.warp().any(row.count_own([](float score, int /*id*/) { return score != removed; }) > 0)) return;
  } else if constexpr (needs != stats::none || filter_rule<Bound> || adapts<Bound>) {
    known.max = row.best();
    if (known.max == removed) return;
  }
  if constexpr (has(needs, stats::entropy | stats::count | stats::spread)) {
    known = measure_entries<needs>(row.warp(), needs, known, [&](auto visit) { row.for_each_live(visit); }).stats;
  } else {
    if constexpr (has(needs, stats::log_sum)) {
      known.max_logprob = -log1pf(row.sum_of([&](float score) { return relative_weight(score, known.max); }) - 1);
      known.log_sum = known.max - known.max_logprob;
    }
    if constexpr (has(needs, stats::sum)) known.sum = sum_of_live(row);
  }
  use(known);
}

/// Collective. Runs a stage that asks for a cut or adapts, but for its own map. Returns the prefix that is yet to be
/// kept.
template <class Row, class Bound>
LLMKIT_DETAIL_INLINE cut_request eval_narrow_rule(Row& row, const Bound& bound) {
  cut_request request;
  with_stats<Bound>(row, [&](const row_stats& known) {
    if constexpr (surveys<Bound>) {
      map_narrow(row, bound.after(survey(row.warp(), [&](auto visit) { row.for_each_live(visit); })).adapt(known));
    } else if constexpr (adapts<Bound>) {
      const auto adapted = bound.adapt(known);
      if (!is_on(adapted, row.index())) return;
      if constexpr (rule<adapted_t<Bound>>) cut_prefix(row, cut_access::unwrap(adapted.cut(known)));
      if constexpr (map<adapted_t<Bound>>) map_narrow(row, adapted);
    } else if constexpr (asks_for<Bound, band_cut>) {
      on_full_path(row, [&] { cut_band(row, bound.cut(known), known.max); });
    } else if constexpr (asks_for<Bound, head_cut>) {
      on_full_path(row, [&] { cut_head(row, bound, bound.cut(known), known.max); });
    } else if constexpr (group_rule<Bound>) {
      cut_groups(row, cut_access::unwrap(bound.cut(known)));
    } else {
      request = cut_access::unwrap(bound.cut(known));
    }
  });
  return request;
}

/// Collective. A stage that only cuts returns its request, so that a loop over stages has one copy of the cuts' code.
template <class Row, class Stage, class Bound>
LLMKIT_DETAIL_INLINE cut_request run_narrow(Row& row, [[maybe_unused]] const Stage& stage,
                                            [[maybe_unused]] const Bound& bound) {
  if (!is_on(bound, row.index()) || (gives_way<Bound> && row.has_died)) return {};
  if constexpr (std::same_as<Bound, choice_start>) {
    row.start_choice();
  } else if constexpr (std::same_as<Bound, choice_end>) {
    row.end_choice();
  } else if constexpr (masks<Bound>) {
    if (const mask_map mask{bound.mask(row.index())}; mask.words.given()) map_narrow(row, mask);
  } else if constexpr (touches<Stage>) {
    const auto source = stage.touches(row.index());
    if (source.size() <= 0) return {};
    if constexpr (rule<Bound>) cut_prefix(row, eval_narrow_rule(row, bound));
    touch_narrow(row, bound, source);
  } else if constexpr (map<Bound>) {
    if constexpr (rule<Bound>) cut_prefix(row, eval_narrow_rule(row, bound));
    map_narrow(row, bound);
  } else {
    return eval_narrow_rule(row, bound);
  }
  return {};
}

/// How far a row has come through a chain.
struct narrow_progress {
  int position = 0;   ///< The stages that it has run or passed over.
  int done = 0;       ///< For a list: those that ran on the spread row.
  int list_size = 0;  ///< Set by the cut that ends the run of a spread row.

  /// Runs the next stage, unless it has run. `stage(row)` returns the prefix to keep. Returns whether to go on.
  ///
  /// A fast-path spread row ends at a stage that `OnlyCuts`, so that no code for it follows.
  template <bool OnlyCuts, class Row, class Stage>
  LLMKIT_DETAIL_INLINE bool run(Row& row, Stage stage) {
    if (position++ < done) return true;
    const cut_request request = stage(row);
    const bool makes_list = request.kind == cut_kind::first && request.count <= list_capacity;
    if constexpr (!Row::is_list && Row::is_fast_path && OnlyCuts) {
      row.is_unfinished |= !makes_list;
      list_size = same_in_warp(makes_list ? request.count : 1);
      return false;
    } else {
      if (!Row::is_list && makes_list) {
        list_size = request.count;
        return false;
      }
      cut_prefix(row, request);
      return true;
    }
  }
};

template <class Stage>
concept only_cuts = rule<bound_t<Stage>> && !map<bound_t<Stage>> && !touches<Stage>;

template <class... Runs>
LLMKIT_DETAIL_INLINE auto in_turn(Runs... runs) {
  return [=]([[maybe_unused]] auto& row, [[maybe_unused]] narrow_progress& progress) {
    return (runs(row, progress) && ...);
  };
}

/// Returns a function that runs `link` on a row. Stages whose types are known are bound at once, while the row loads.
template <class Link>
LLMKIT_DETAIL_INLINE auto bind_narrow(const Link& link, int index, const rng& noise) {
  using traits = link_traits<Link>;
  if constexpr (is_static_chain<Link>) {
    return traits::unpack(link, [&](const auto&... links) { return in_turn(bind_narrow(links, index, noise)...); });
  } else if constexpr (is_optional_link<Link>) {
    return [&link, run = bind_narrow(link.stage, index, noise)](auto& row, narrow_progress& progress) {
      if (link.is_present) return run(row, progress);
      ++progress.position;  // so that the compiler knows the position either way
      return true;
    };
  } else if constexpr (is_chain<Link>) {
    return [&link, index, &noise]<class Row>(Row& row, narrow_progress& progress) {
      LLMKIT_DETAIL_NO_UNROLL
      for (int offset = 0; offset < traits::size(link, index); ++offset) {
        const bool goes_on = progress.run<false>(row, [&](Row& own) {
          cut_request request;
          traits::visit(link, index, offset,
                        [&](const auto& stage) { request = run_narrow(own, stage, bind_stage(stage, index, noise)); });
          return request;
        });
        if (!goes_on) return false;
      }
      return true;
    };
  } else if constexpr (binds<Link>) {
    return [&link, bound = bind_stage(link, index, noise)]<class Row>(Row& row, narrow_progress& progress) {
      return progress.run<only_cuts<Link>>(row, [&](Row& own) { return run_narrow(own, link, bound); });
    };
  } else {
    return [&link]<class Row>(Row& row, narrow_progress& progress) {
      return progress.run<only_cuts<Link>>(row, [&](Row& own) { return run_narrow(own, link, link); });
    };
  }
}

/// Collective. Runs `chain` on a spread row that has just been made, and calls `finish(row, status)` with what is left.
/// That is a list, unless `most` entries, which is all that `finish` wants, do not fit one.
template <class Row, class Chain, class Finish>
LLMKIT_DETAIL_INLINE void walk_narrow(Row& row, const Chain& chain, const rng& noise, int most, Finish finish) {
  const auto run = bind_narrow(chain, row.index(), noise);
  const row_status status = status_of_input(row.make_clean());
  narrow_progress spread{.list_size = most};
  if (run(row, spread) && most > list_capacity) return on_full_path(row, [&] { finish(row, status); });
  auto list = first_as_list(row, spread.list_size);
  narrow_progress listed{.done = spread.position};
  run(list, listed);
  finish(list, status);
}

}  // namespace llmkit::detail
