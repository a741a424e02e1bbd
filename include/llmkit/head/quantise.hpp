// Makes the 6-bit copy in three kernels: sums over bands of tokens, each column's figures from those, and the codes.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/head/copy.hpp>
#include <llmkit/head/weights.hpp>
#include <llmkit/runtime/run_job.hpp>
#include <llmkit/team/widest_vectors.hpp>

namespace llmkit::detail {

/// The low bits of this hold the integer nearest to `value`, which is below 2^22.
LLMKIT_DETAIL_INLINE std::uint32_t rounded_low_bits(float value) {
  return cuda::std::bit_cast<std::uint32_t>(value + 0x1.8p23f);
}

/// Of one column, over one band of tokens.
struct [[gnu::may_alias]] column_sums {
  double sum = 0;
  double squares = 0;
  float greatest = 0;
};

/// The bands' sums wait where the codes will be.
struct band_layout {
  static_assert(sizeof(column_sums) * panel_columns <= sizeof(std::uint32_t) * panel_words * group_tokens);

  head_copy copy;

  [[nodiscard]] LLMKIT_HOST_DEVICE int bands() const { return smaller(copy.groups(), 256); }
  [[nodiscard]] LLMKIT_HOST_DEVICE int first_token(int band) const { return band * copy.vocab / bands(); }
  [[nodiscard]] LLMKIT_DETAIL_INLINE column_sums& sums(int band, int column) const {
    return reinterpret_cast<column_sums*>(copy.codes)[band * copy.depth + column];
  }
};

/// A block sums one panel over one band.
template <class T>
struct column_sums_work : band_layout {
  static constexpr int max_threads = panel_columns;

  matrix<const T> weights;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    constexpr int each = Team::warp_size == 1 ? panel_columns : 1;
    wait_for_previous_kernel();
    const int band = block / copy.panels();
    const int first = block % copy.panels() * panel_columns + team.thread_rank();
    const int count = smaller(each, copy.depth - first);
    if (count <= 0) return;
    column_sums own[each];
    for (int token = first_token(band); token < first_token(band + 1); ++token) {
      for (int i = 0; i < (each == 1 ? 1 : count); ++i) {
        const float weight = value_at(weights.row(token), first + i);
        own[i].sum += weight;
        own[i].squares += static_cast<double>(weight) * weight;
        own[i].greatest = max_of_numbers(own[i].greatest, fabsf(weight));
      }
    }
    for (int i = 0; i < (each == 1 ? 1 : count); ++i) sums(band, first + i) = own[i];
  }
};

/// A block describes the columns of one panel. Any mean and any positive scale give true bounds; these give close ones.
struct columns_work : band_layout {
  static constexpr int max_threads = panel_columns;

  row_noise dither;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    for_each_index(team, panel_columns, [&](int i) { describe(block * panel_columns + i); });
  }

 private:
  LLMKIT_DETAIL_INLINE void describe(int column) const {
    const auto [means, scales, offsets, greatest] = copy.columns;
    means[column] = scales[column] = offsets[column] = greatest[column] = 0;
    if (column >= copy.depth) return;
    column_sums all{.greatest = 0x1p-100f};  // which covers the weights that fast math flushes to zero
    for (int band = 0; band < bands(); ++band) {
      const column_sums own = sums(band, column);
      all = {all.sum + own.sum, all.squares + own.squares, max_of_numbers(all.greatest, own.greatest)};
    }
    const double mean = all.sum / copy.vocab;
    const auto deviation = static_cast<float>(std::sqrt(larger(all.squares / copy.vocab - mean * mean, 0.0)));
    means[column] = all.squares < 0x1p200 ? static_cast<float>(mean) : NAN;
    scales[column] = max_of_numbers(deviation, all.greatest * 0x1p-20f);
    offsets[column] = dither.excess_uniform(column);
    greatest[column] = all.greatest;
  }
};

/// A block codes one group, and a warp one token at a time.
template <class T>
struct codes_work {
  static constexpr int max_threads = 256;

  head_copy copy;
  matrix<const T> weights;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    with_widest_vectors([&] {
      for (int i = team.thread_rank() / Team::warp_size; i < group_tokens; i += Team::size() / Team::warp_size)
        code_token(team.warp(), block * group_tokens + i);
    });
  }

 private:
  /// With any offset, a weight of this many steps has a code from -32 to 31.
  static constexpr float most_steps = 31.49f;

  /// Four adjacent weights of a token, less their columns' means and over their scales.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float_quad standardised(int token, int first) const {
    const auto means = quad_at(copy.columns.means + first);
    const auto scales = quad_at(copy.columns.scales + first);
    float_quad own = widened_quad(weights.row(smaller(token, copy.vocab - 1)), first, copy.depth);
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < 4; ++i)
      own[i] = rough_quotient(difference(own[i], means[i]), max_of_numbers(scales[i], FLT_MIN));
    return own;
  }

  template <class Warp>
  LLMKIT_DETAIL_INLINE void code_token(const Warp& warp, int token) const {
    float greatest = 0x1p-60f;
    for_each_index(warp, copy.padded_depth() / 4, [&](int quad) {
      for (const float weight : standardised(token, 4 * quad).values)
        greatest = max_of_numbers(fabsf(weight), greatest);
    });
    const float step = score_at_ordinal(warp.max_word(ordinal_of(greatest))) * (1 / most_steps);
    if (warp.thread_rank() == 0) copy.steps[token] = step;

    const float per_step = fast_reciprocal(step);
    for_each_index(warp, copy.panels() * panel_units, [&](int unit) {
      std::uint32_t quads[4] = {};
      LLMKIT_DETAIL_UNROLL
      for (int quad = 0; quad < 4; ++quad) {
        const int first = unit * unit_columns + 4 * quad;
        const auto offsets = quad_at(copy.columns.offsets + first);
        const auto own = standardised(token, first);
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < 4; ++i)
          quads[quad] |= (rounded_low_bits(multiply_add(own[i], per_step, -offsets[i])) & 63) << (8 * i + 2);
      }
      LLMKIT_DETAIL_UNROLL
      for (int index = 0; index < unit_words; ++index) copy.word<Warp>(token, unit, index) = packed_word(quads, index);
    });
  }
};

template <class On, class T>
void quantise(On& on, const matrix<const T>& weights, const head_copy& copy, std::uint64_t seed) {
  const band_layout layout{copy};
  const int warps = warps_on<On>(panel_columns);
  launcher<On>::blocks(on, block_grid{layout.bands() * copy.panels(), warps}, column_sums_work<T>{layout, weights});
  launcher<On>::blocks(on, block_grid{copy.panels(), warps}, columns_work{layout, row_noise(rng{seed, 0}, 0)});
  launcher<On>::blocks(on, block_grid{copy.groups(), warps_on<On>(codes_work<T>::max_threads)},
                       codes_work<T>{copy, weights});
}

}  // namespace llmkit::detail
