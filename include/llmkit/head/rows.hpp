// What the kernels of one call pass to each other about its rows.
//
// A row of `logits` starts as upper bounds. In each round the chain's kernel asks for some of them to be replaced by
// exact logits, or for all, until the bounds that are left cannot change the token.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/engine/common/bitmap.hpp>
#include <llmkit/head/copy.hpp>
#include <llmkit/head/dot.hpp>
#include <type_traits>

namespace llmkit::detail {

/// Turns the integer product of a token's codes and a hidden state into bounds on the logit, before its bias.
struct bound_terms {
  float unit = 0;    ///< The hidden state's own step.
  float shift = 0;   ///< What the offsets add, in the token's steps.
  float margin = 0;  ///< For the codes' errors, in the token's steps.
  float centre = 0;  ///< The product with the columns' means.
  float slack = 0;   ///< For the rounding of the centre and of the exact logit.

  [[nodiscard]] LLMKIT_DETAIL_INLINE float upper(float product, float step) const {
    return multiply_add(multiply_add(product, unit, shift + margin), step, centre + slack);
  }

  /// How far an upper bound lies above the likeliest logit, and that above the lower bound.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float half_width(float step) const { return multiply_add(margin, step, slack); }
};

enum class row_need : std::uint16_t { listed_logits, all_logits, nothing };

struct row_progress {
  std::uint16_t round = 0;  ///< In which the row asked for what it needs.
  row_need need = row_need::listed_logits;
  std::uint32_t rescored = 0;  ///< The listed ids that earlier rounds have made exact.
  std::uint32_t listed = 0;
  std::uint32_t is_stale = 0;  ///< Whether an exact logit lay outside its bounds.
  key floor = ~key{0};         ///< Every entry whose base key reaches this is listed.
};

static_assert(std::has_unique_object_representations_v<row_progress>,
              "kernels would copy padding that none has written");

/// The rows that share a product of the tensor cores. Each is two of its columns: a high and a low byte.
inline constexpr int bundle_rows = 4;

struct head_rows {
  /// To rescore more of a row would soon cost as much as its share of a full product.
  static constexpr int most_listed = 8192;

  /// The engine's scratch comes first, where each of its launches takes it.
  head_rows(scratch_arena& arena, const demand& wanted, const head_copy& copy, int rows)
      : count(rows), capacity(smaller(copy.vocab, most_listed)), words(words_for(copy.vocab)), steps(copy.steps) {
    const auto each = [&](int size) {
      return static_cast<std::size_t>(padded_count()) * static_cast<std::size_t>(size);
    };
    const auto floats = [&](int width, int stride) {
      return matrix<float>{arena.take<float>(static_cast<std::size_t>(rows) * static_cast<std::size_t>(stride)), stride,
                           rows, width};
    };
    arena.take<std::byte>(measure<wide_scratch>(arena.is_gpu(), wanted, rows, copy.vocab));
    logits = floats(copy.vocab, copy.padded_vocab());
    hidden = floats(copy.depth, (copy.depth + warp_columns - 1) / warp_columns * warp_columns);
    coded_hidden = arena.take<std::int16_t>(each(copy.padded_depth()));
    terms = arena.take<bound_terms>(each(1));
    progress = arena.take<row_progress>(each(1));
    lists_ = arena.take<int>(each(capacity));
    bitmaps_ = arena.take<std::uint32_t>(each(words));
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE int padded_count() const {
    return (count + bundle_rows - 1) / bundle_rows * bundle_rows;
  }

  /// The ids that the row has asked for, in all rounds.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int* list(int row) const { return lists_ + std::int64_t{row} * capacity; }

  /// A bitmap of the listed ids whose logits are exact by now.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t* exact_ids(int row) const {
    return bitmaps_ + std::int64_t{row} * words;
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_exact(int row, int id) const {
    return (exact_ids(row)[id / 32] & bit_of(id)) != 0;
  }

  int count;
  int capacity;  ///< Of a list.
  int words;     ///< Of a bitmap.
  const float* steps;
  matrix<float> logits;
  matrix<float> hidden;        ///< In the order of `quad_position`.
  std::int16_t* coded_hidden;  ///< Scaled by the columns' scales, and in the order in which the screen reads it.
  bound_terms* terms;
  row_progress* progress;

 private:
  int* lists_;
  std::uint32_t* bitmaps_;
};

}  // namespace llmkit::detail
