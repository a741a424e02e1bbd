// The 6-bit copy of an LM head, and where its codes lie.
//
// A weight is `mean + scale * step * (code + offset + error)`. The mean, the scale and the random offset are its
// column's, and the step is its token's. The offsets make a token's errors independent, and uniform from -1/2 to 1/2.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/runtime/scratch_layouts.hpp>

namespace llmkit::detail {

/// Tokens are padded to whole groups, and columns to whole panels.
inline constexpr int group_tokens = 32;
inline constexpr int panel_columns = 128;

/// Sixteen adjacent codes of a token are a unit: four quads, with a code in the high six bits of each byte. The last
/// quad is spread over the low bits of the others, so a unit takes three words.
inline constexpr int unit_columns = 16;
inline constexpr int unit_words = 3;
inline constexpr int panel_units = panel_columns / unit_columns;
inline constexpr int panel_words = panel_units * unit_words;

inline constexpr std::uint32_t low_bits = 0x03030303;

/// Word `index` of the unit that holds these quads.
LLMKIT_DETAIL_INLINE std::uint32_t packed_word(const std::uint32_t (&quads)[4], int index) {
  return quads[index] | (quads[3] >> (2 + 2 * index) & low_bits);
}

/// Quad `index` of a unit's words, or of the same half of each. Its bytes are four times the codes.
template <class Word>
LLMKIT_DETAIL_INLINE Word unpacked_quad(Word a, Word b, Word c, int index) {
  constexpr auto low = static_cast<Word>(low_bits);
  if (index == 3) return static_cast<Word>((a & low) << 2 | (b & low) << 4 | (c & low) << 6);
  return static_cast<Word>((index == 0 ? a : (index == 1 ? b : c)) & ~low);
}

/// An array of each, with zeros for padding.
struct head_columns {
  float* means = nullptr;  ///< NaN if a weight is not finite, or so large that a bound could overflow.
  float* scales = nullptr;
  float* offsets = nullptr;
  float* greatest = nullptr;  ///< No weight's magnitude is larger.
};

struct head_shape {
  int vocab = 0;
  int depth = 0;

  [[nodiscard]] LLMKIT_HOST_DEVICE int groups() const { return (vocab + group_tokens - 1) / group_tokens; }
  [[nodiscard]] LLMKIT_HOST_DEVICE int panels() const { return (depth + panel_columns - 1) / panel_columns; }
  [[nodiscard]] LLMKIT_HOST_DEVICE int padded_vocab() const { return groups() * group_tokens; }
  [[nodiscard]] LLMKIT_HOST_DEVICE int padded_depth() const { return panels() * panel_columns; }
};

struct head_copy : head_shape {
  head_copy() = default;

  head_copy(scratch_arena& arena, head_shape shape)
      : head_shape(shape),
        codes(arena.take<std::uint32_t>(static_cast<std::size_t>(padded_vocab()) * token_words())),
        steps(arena.take<float>(static_cast<std::size_t>(padded_vocab()))) {
    const auto for_columns = [&] { return arena.take<float>(static_cast<std::size_t>(padded_depth())); };
    columns = {for_columns(), for_columns(), for_columns(), for_columns()};
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE std::size_t token_words() const {
    return static_cast<std::size_t>(panels()) * panel_words;
  }

  /// The codes of this token and those after it. With warps, the token must be the first of its group.
  [[nodiscard]] LLMKIT_HOST_DEVICE std::uint32_t* codes_from(int token) const {
    return codes + static_cast<std::size_t>(token) * token_words();
  }

  /// Word `index` of a unit. A CPU has a token's panels in a row. A warp has a group's, each as six vectors a lane,
  /// which unpack into the operands of `add_product`.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t& word(int token, int unit, int index) const {
    const int panel = unit / panel_units;
    const int in_panel = unit % panel_units;
    if constexpr (Team::warp_size == 1) {
      return codes_from(token)[panel * panel_words + index * panel_units + in_panel];
    } else {
      const int in_group = token % group_tokens;
      const int vector = (2 * panel + in_group / 16) * unit_words + index;
      const int lane = in_group % 8 * 4 + in_panel / 2;
      return codes_from(token - in_group)[(32 * vector + lane) * 4 + in_panel % 2 * 2 + in_group / 8 % 2];
    }
  }

  std::uint32_t* codes = nullptr;
  float* steps = nullptr;
  head_columns columns;
};

}  // namespace llmkit::detail
