// The random numbers of a draw: an Exp(1) variable for each id, fixed by seed, step and id alone.
#pragma once

#include <cmath>
#include <cstdint>
#include <llmkit/core/arithmetic.hpp>
#include <llmkit/core/param.hpp>

namespace llmkit {

/// Fixes a draw. Use a new `step` for each token.
///
/// With one seed for the batch, each row's number picks its noise. With `per_row` seeds, a row's noise does not depend
/// on its place in the batch.
struct rng {
  param<std::uint64_t> seed = 0;
  param<std::uint64_t> step = {};  ///< Required for a draw or a coin.
  /// A capture freezes plain numbers, so it refuses a plain step unless this is set or the seed is `on_device`.
  bool same_on_replay = false;
};

namespace detail {

/// Rows are summarised, and their noise is made, in tiles of this many consecutive ids.
inline constexpr int tile_width = 128;

LLMKIT_HOST_DEVICE constexpr int tile_of(int id) { return static_cast<int>(static_cast<unsigned>(id) / tile_width); }

/// The least of a tile's variables is Exp(1) / 128, at a uniform place, and the others exceed it by fresh Exp(1)
/// variables. Making them in that order is exact, and lets one Philox call bound a whole tile.
class row_noise {
 public:
  /// No id's Gumbel noise is below `-ln(e_max / 128 + e_max)` or above `-ln(2^-33 / 128)`.
  static constexpr float least_gumbel = -2.9f;
  static constexpr float greatest_gumbel = 27.8f;

  static constexpr float least_uniform = 0x1p-33f;

  row_noise() = default;

  LLMKIT_HOST_DEVICE row_noise(const rng& source, int row)
      : seed_(source.seed[row]),
        step_(source.step[row]),
        stream_(source.seed.is_per_row() ? 0 : static_cast<std::uint32_t>(row)) {}

  /// Independent of this noise, and of any other row's: no row's number has the top bit.
  [[nodiscard]] LLMKIT_DETAIL_INLINE row_noise apart() const {
    row_noise other = *this;
    other.stream_ |= 0x80000000u;
    return other;
  }

  /// A tile's least variable is `-ln(1 - uniform) / 128`, and belongs to `id`.
  struct tile_least {
    float uniform = 0;
    int id = 0;
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE tile_least least_in(int tile) const {
    const word_pair drawn = words(0x80000000u | static_cast<std::uint32_t>(tile));
    return {uniform(drawn.first), tile * tile_width + static_cast<int>(drawn.second % tile_width)};
  }

  /// Any other id's variable exceeds the least one of its tile by `-ln(1 - this)`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float excess_uniform(int id) const {
    return uniform(words(static_cast<std::uint32_t>(id)).first);
  }

  /// The id's Exp(1) variable.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float variable(int id) const { return variable(id, least_in(tile_of(id))); }

  /// The Exp(1) variable of `id`, for a caller that already has `least_in` its tile.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float variable(int id, tile_least least) const {
    const float excess = -log1pf(-excess_uniform(id));
    return -log1pf(-least.uniform) * (1.0f / tile_width) + (id == least.id ? 0.0f : excess);
  }

  /// Uniform between 0 and 1, and independent of the draw.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float coin() const { return uniform(words(0x40000000u).first); }

 private:
  struct word_pair {
    std::uint32_t first = 0;
    std::uint32_t second = 0;
  };

  LLMKIT_DETAIL_INLINE static float uniform(std::uint32_t word) {
    return min_of_numbers((static_cast<float>(word) + 0.5f) * 0x1p-32f, 1.0f - 0x1p-24f);
  }

  LLMKIT_DETAIL_INLINE static std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
  LLMKIT_DETAIL_INLINE static std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

  /// The first half of Philox4x32-10 (Salmon et al., 2011) at the counter (index, stream, step).
  [[nodiscard]] LLMKIT_DETAIL_INLINE word_pair words(std::uint32_t index) const {
    word_pair front{index, stream_};
    word_pair back{low(step_), high(step_)};
    LLMKIT_DETAIL_UNROLL
    for (std::uint32_t round = 0; round < 10; ++round) {
      const std::uint64_t from_front = std::uint64_t{0xD2511F53} * front.first;
      const std::uint64_t from_back = std::uint64_t{0xCD9E8D57} * back.first;
      front = {high(from_back) ^ front.second ^ (low(seed_) + round * 0x9E3779B9u), low(from_back)};
      back = {high(from_front) ^ back.second ^ (high(seed_) + round * 0xBB67AE85u), low(from_front)};
    }
    return front;
  }

  std::uint64_t seed_ = 0;
  std::uint64_t step_ = 0;
  std::uint32_t stream_ = 0;
};

}  // namespace detail
}  // namespace llmkit
