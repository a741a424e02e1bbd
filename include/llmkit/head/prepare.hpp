// A call's first kernel: turns each hidden state into 16-bit integers, and works out the terms of its bounds.
// docs/head.md derives them.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/head/quantise.hpp>
#include <llmkit/head/rows.hpp>

namespace llmkit::detail {

/// The deviations beyond which any of a row's logits lies with a chance below 2^-64.
inline float deviations_for(int vocab) { return static_cast<float>(std::sqrt(2 * std::log(2 * 0x1p64 * vocab))); }

/// A block takes a row. The rows that fill up the last bundle count as padding.
struct prepare_work {
  static constexpr int max_threads = 1024;
  static constexpr int sums = 6;
  static constexpr std::size_t bytes = sums * 32 * sizeof(float);

  head_copy copy;
  head_rows rows;
  any_scores<const void> hidden;
  param<int> live_rows;
  output_array<int> rescored;
  float deviations = 0;  ///< 0 if the call needs all logits of every row.

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* memory) const {
    wait_for_previous_kernel();
    let_next_kernel_start();
    const bool is_live = row < smaller(live_rows[0], rows.count);

    float greatest = 0x1p-60f;
    for_each_quad(team, [&](int first) {
      LLMKIT_DETAIL_UNROLL
      for (int column = first; column < first + 4; ++column) {
        const auto value_in = [&](const auto* values) { return value_at(values, column); };
        const float value = is_live && column < copy.depth ? hidden.with_row(row, value_in) : 0;
        if (is_live) rows.hidden.row(row)[column] = value;
        greatest = max_of_numbers(fabsf(value * copy.columns[column].scale), greatest);
      }
    });
    for_each_index(team, rows.words, [&](int i) { rows.exact_ids(row)[i] = 0; });
    const float unit = score_at_ordinal(team.max_word(ordinal_of(greatest))) * (1 / most_units);

    float all[sums];
    add_up(team, code_row(team, row, is_live, unit), reinterpret_cast<float*>(memory), all);
    if (team.thread_rank() != 0) return;
    const auto [centre, shift, reach, magnitude, squares, lost] = all;
    const float roundings = static_cast<float>(copy.depth / 32 + 64);
    rows.terms[row] = {
        .unit = unit,
        .shift = shift,
        .margin = unit * (deviations * 1.001f * fast_sqrt(squares * (1 / 12.0f)) + 32.1f * lost + 0x1p-13f * magnitude),
        .centre = centre,
        .slack = roundings * 0x1p-24f * reach + 0x1p-80f};
    const bool has_bounds = deviations > 0 && reach + fabsf(centre) < 0x1p100f;  // which NaN fails
    const row_need need = has_bounds ? row_need::listed_logits : row_need::all_logits;
    rows.progress[row] = {.need = is_live ? need : row_need::nothing};
    if (row < rows.count) rescored.write(row, is_live ? copy.vocab : 0);
  }

 private:
  /// The largest integer whose high and low bytes are both signed.
  static constexpr float most_units = 127 * 256 + 127;

  struct row_sums {
    double centre = 0;
    double shift = 0;
    double reach = 0;  ///< No sum of the magnitudes of a logit's terms is larger.
    // In units of the hidden state's step:
    double magnitude = 0;
    double squares = 0;
    double lost = 0;  ///< To rounding.
  };

  template <class Team, class Visit>
  LLMKIT_DETAIL_INLINE void for_each_quad(const Team& team, Visit visit) const {
    for_each_index(team, copy.padded_depth() / 4, [&](int quad) { visit(4 * quad); });
  }

  /// Writes the integers, and returns this thread's share of the sums.
  template <class Team>
  LLMKIT_DETAIL_INLINE row_sums code_row(const Team& team, int row, bool is_live, float unit) const {
    const float per_unit = fast_reciprocal(unit);
    row_sums own;
    for_each_quad(team, [&](int first) {
      std::int16_t coded[4];
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 4; ++i) {
        const head_column column = copy.columns[first + i];
        const float value = is_live ? rows.hidden.row(row)[first + i] : 0;
        const float scaled = value * column.scale;
        const float units = product(scaled, per_unit);
        coded[i] = static_cast<std::int16_t>(rounded_low_bits(units));
        own.centre += value * column.mean;
        own.shift += scaled * column.offset;
        own.reach += fabsf(value) * column.greatest;
        own.magnitude += fabsf(units);
        own.squares += units * units;
        own.lost += fabsf(units - static_cast<float>(coded[i]));
      }
      store<Team>(row, first, coded);
    });
    return own;
  }

  /// Puts a quad where it meets the codes of its columns.
  template <class Team>
  LLMKIT_DETAIL_INLINE void store(int row, int first, const std::int16_t (&coded)[4]) const {
    const int panel = first / panel_columns;
    const int unit = first % panel_columns / unit_columns;
    const int quad = first % unit_columns / 4;
    if constexpr (Team::warp_size == 1) {
      std::int16_t* of_panel = rows.coded_hidden + std::int64_t{row} * copy.padded_depth() + panel * panel_columns;
      for (int i = 0; i < 4; ++i) of_panel[(2 * quad + i % 2) * 2 * panel_units + 2 * unit + i / 2] = coded[i];
    } else {
      using word [[gnu::may_alias]] = std::uint32_t;
      std::uint32_t high = 0;
      std::uint32_t low = 0;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 4; ++i) {
        high |= static_cast<std::uint32_t>((coded[i] + 128) >> 8 & 255) << 8 * i;
        low |= static_cast<std::uint32_t>(coded[i] & 255) << 8 * i;
      }
      const std::int64_t vector = (std::int64_t{row / bundle_rows} * copy.panels() + panel) * 2 + quad / 2;
      const int lane = row % bundle_rows * 8 + unit / 2;
      word* to = reinterpret_cast<word*>(rows.coded_hidden) + (32 * vector + lane) * 4 + quad % 2 * 2 + unit % 2;
      to[0] = high;
      to[4 * 4] = low;
    }
  }

  /// Collective. The first warp learns the sums.
  template <class Team>
  LLMKIT_DETAIL_INLINE static void add_up(const Team& team, const row_sums& own, float* of_warps, float (&all)[sums]) {
    const auto warp = team.warp();
    const auto sum = [&](float value) {
      return warp.template reduce_lanes<Team::warp_size>(value, [](float a, float b) { return a + b; });
    };
    const double terms[sums] = {own.centre, own.shift, own.reach, own.magnitude, own.squares, own.lost};
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < sums; ++i) {
      all[i] = sum(static_cast<float>(terms[i]));
      if (warp.thread_rank() == 0) of_warps[32 * i + team.thread_rank() / Team::warp_size] = all[i];
    }
    team.sync();
    if (team.thread_rank() >= Team::warp_size) return;
    const bool has_warp = warp.thread_rank() < Team::size() / Team::warp_size;
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < sums; ++i) all[i] = sum(has_warp ? of_warps[32 * i + warp.thread_rank()] : 0);
  }
};

}  // namespace llmkit::detail
