// A call's first kernel: turns each hidden state into 16-bit integers, and works out the terms of its bounds.
// docs/head.md derives them.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/head/quantise.hpp>
#include <llmkit/head/rows.hpp>
#include <type_traits>

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within one row are far below 2^31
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

    row_sums<Team> own;
    const float greatest = hidden.with_row(
        is_live ? row : 0, [&](const auto* values) { return read_row(team, row, values, is_live, own); });
    for_each_index(team, rows.words, [&](int i) { rows.exact_ids(row)[i] = 0; });
    const float unit = score_at_ordinal(team.max_word(ordinal_of(greatest))) * (1 / most_units);
    code_row(team, row, is_live, unit, own);

    float all[sums];
    add_up(team, own, reinterpret_cast<float*>(memory), all);
    if (team.thread_rank() != 0) return;
    const auto [centre, shift, reach, magnitude, squares, lost] = all;
    const int roundings = copy.depth / 32 + 64;
    rows.terms[row] = {
        .unit = unit,
        .shift = shift,
        .margin = unit * (deviations * 1.001f * fast_sqrt(squares * (1 / 12.0f)) + 32.1f * lost + 0x1p-13f * magnitude),
        .centre = centre,
        .slack = static_cast<float>(roundings) * 0x1p-24f * reach + 0x1p-80f};
    const bool has_bounds = deviations > 0 && reach + fabsf(centre) < 0x1p100f;  // which NaN fails
    const row_need need = has_bounds ? row_need::listed_logits : row_need::all_logits;
    rows.progress[row] = {.need = is_live ? need : row_need::nothing};
    if (row < rows.count) rescored.write(row, is_live ? copy.vocab : 0);
  }

 private:
  /// The largest integer whose high and low bytes are both signed.
  static constexpr float most_units = 127 * 256 + 127;

  /// One thread's share. A CPU adds up a whole row, which in floats would round too often.
  template <class Team, class Sum = std::conditional_t<Team::warp_size == 1, double, float>>
  struct row_sums {
    Sum centre = 0;
    Sum shift = 0;
    Sum reach = 0;  ///< No sum of the magnitudes of a logit's terms is larger.
    // In units of the hidden state's step:
    Sum magnitude = 0;
    Sum squares = 0;
    Sum lost = 0;  ///< To rounding.
  };

  /// Copies this thread's share of the row as floats, and returns its greatest scaled magnitude.
  template <class Team, class T>
  LLMKIT_DETAIL_INLINE float read_row(const Team& team, int row, const T* values, bool is_live,
                                      row_sums<Team>& own) const {
    float greatest = 0x1p-60f;
    for_each_index(team, is_live ? copy.padded_depth() / 4 : 0, [&](int quad) {
      const float_quad state = widened_quad(values, 4 * quad, copy.depth);
      const float_quad means = quad_at(copy.columns.means + 4 * quad);
      const float_quad scales = quad_at(copy.columns.scales + 4 * quad);
      const float_quad offsets = quad_at(copy.columns.offsets + 4 * quad);
      const float_quad of_weights = quad_at(copy.columns.greatest + 4 * quad);
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float scaled = state[i] * scales[i];
        greatest = max_of_numbers(fabsf(scaled), greatest);
        own.centre += state[i] * means[i];
        own.shift += scaled * offsets[i];
        own.reach += fabsf(state[i]) * of_weights[i];
      }
      floats_of(row)[quad_position<Team>(quad)] = state;
    });
    return greatest;
  }

  /// Writes this thread's share as integers.
  template <class Team>
  LLMKIT_DETAIL_INLINE void code_row(const Team& team, int row, bool is_live, float unit, row_sums<Team>& own) const {
    const float per_unit = fast_reciprocal(unit);
    for_each_index(team, copy.padded_depth() / 4, [&](int quad) {
      const float_quad scales = quad_at(copy.columns.scales + 4 * quad);
      const float_quad state = is_live ? floats_of(row)[quad_position<Team>(quad)] : float_quad{};
      std::int16_t coded[4];
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float units = product(state[i] * scales[i], per_unit);
        coded[i] = static_cast<std::int16_t>(rounded_low_bits(units));
        own.magnitude += fabsf(units);
        own.squares += units * units;
        own.lost += fabsf(units - static_cast<float>(coded[i]));
      }
      store<Team>(row, 4 * quad, coded);
    });
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE float_quad* floats_of(int row) const {
    return reinterpret_cast<float_quad*>(rows.hidden.row(row));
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
  LLMKIT_DETAIL_INLINE static void add_up(const Team& team, const row_sums<Team>& own, float* of_warps,
                                          float (&all)[sums]) {
    const auto warp = team.warp();
    const auto sum = [&](float value) {
      return warp.template reduce_lanes<Team::warp_size>(value, [](float a, float b) { return a + b; });
    };
    const decltype(own.centre) terms[sums] = {own.centre, own.shift, own.reach, own.magnitude, own.squares, own.lost};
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
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
