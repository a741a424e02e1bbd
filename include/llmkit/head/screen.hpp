// The one pass over the 6-bit copy, which bounds every logit. Its products are of integers, and exact.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <llmkit/head/rows.hpp>
#include <llmkit/head/weights.hpp>
#include <llmkit/team/tensor_cores.hpp>
#include <llmkit/team/widest_vectors.hpp>

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): offsets within one row are far below 2^31
namespace llmkit::detail {

struct screen_job {
  head_copy copy;
  token_bias bias;
  head_rows rows;
  param<int> live_rows;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int live_count() const { return smaller(live_rows[0], rows.count); }
};

/// For a CPU: it unpacks a token's codes once, and multiplies them by each row.
struct serial_screen_work : screen_job {
  static constexpr int max_threads = 1;

  template <class Team>
  void operator()(const Team& /*team*/, int /*block*/, std::byte* memory) const {
    static_assert(max_depth * sizeof(std::int16_t) <= max_large_block_bytes);
    auto* codes = reinterpret_cast<code*>(memory);
    const int count = live_count();
    with_widest_vectors([&] {
      for (int token = 0; token < copy.vocab; ++token) {
        for (int panel = 0; panel < copy.panels(); ++panel)
          unpack(copy.codes_from(token) + panel * panel_words, codes + panel * panel_columns);
        for (int row = 0; row < count; ++row) {
          const float sum = product_of(codes, rows.coded_hidden + std::int64_t{row} * copy.padded_depth());
          rows.logits.row(row)[token] = rows.terms[row].upper(sum, copy.steps[token]) + bias[token];
        }
      }
    });
  }

 private:
  using code [[gnu::may_alias]] = std::int16_t;

  /// It works on halves of words, since x86 has no shift for bytes.
  static void unpack(const std::uint32_t* words, code* __restrict codes) {
    constexpr int lanes = 2 * panel_units;
    constexpr int words_ahead = 512;
    prefetch(words + words_ahead);
    prefetch(words + words_ahead + panel_words / 2);
    using half [[gnu::may_alias]] = std::uint16_t;
    const auto* halves = reinterpret_cast<const half*>(words);
    for (int quad = 0; quad < 4; ++quad) {
      for (int i = 0; i < lanes; ++i) {
        const auto pair = unpacked_quad<std::uint16_t>(halves[i], halves[lanes + i], halves[2 * lanes + i], quad);
        codes[2 * quad * lanes + i] = static_cast<code>(static_cast<code>(pair << 8) >> 10);
        codes[(2 * quad + 1) * lanes + i] = static_cast<code>(static_cast<code>(pair) >> 10);
      }
    }
  }

  [[nodiscard]] float product_of(const code* codes, const std::int16_t* hidden) const {
    constexpr int span = 2048;  // so many products fit 32 bits
    std::int64_t all = 0;
    for (int first = 0; first < copy.padded_depth(); first += span) {
      const int count = smaller(copy.padded_depth() - first, span) / panel_columns * panel_columns;
      std::int32_t sum = 0;
      for (int i = 0; i < count; ++i) sum += codes[first + i] * hidden[first + i];
      all += sum;
    }
    return static_cast<float>(all);
  }
};

/// For a GPU, on up to so many bundles of rows. A warp streams one group of tokens after another through the tensor
/// cores. The hidden states wait in shared memory; if they do not fit, the block takes a slice of their panels at a
/// time.
template <int MostBundles>
struct screen_work : screen_job {
  /// The more warps stream, the fuller the bus is. Fewer sums leave registers for more of them.
  static constexpr int max_threads = MostBundles <= 4 ? 512 : 384;
  static constexpr int most_bundles = MostBundles;
  static constexpr int bundle_panel_bytes = bundle_rows * panel_columns * sizeof(std::int16_t);

  int first_row = 0;
  int blocks = 0;
  int slice_panels = 0;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    const auto warp = team.warp();
    const int groups_at_once = blocks * (Team::size() / Team::warp_size);
    const int own_first = same_in_warp(team.thread_rank() / Team::warp_size) * blocks + block;
    code_stream stream(copy, own_first, groups_at_once, warp.thread_rank());
    stream.prefetch_first();  // which keeps the bus busy during the wait
    wait_for_previous_kernel();
    let_next_kernel_start();
    const int count = smaller(live_count() - first_row, most_bundles * bundle_rows);
    if (count <= 0) return;
    const int bundles = (count + bundle_rows - 1) / bundle_rows;
    auto* held = reinterpret_cast<vector*>(memory);
    stream.load_next();

    LLMKIT_DETAIL_NO_UNROLL
    for (int done = 0; done + block < copy.groups(); done += groups_at_once) {
      const int group = done + own_first;
      std::int32_t sums[most_bundles][2][4] = {};
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = 0; first < copy.panels(); first += slice_panels) {
        const int panels = smaller(slice_panels, copy.panels() - first);
        if (done == 0 || slice_panels < copy.panels()) hold(team, bundles, first, panels, held);
        if (group >= copy.groups()) continue;
        LLMKIT_DETAIL_NO_UNROLL
        for (int panel = 0; panel < panels; ++panel)
          add_panel(warp, stream, bundles, held + panel * bundles * panel_vectors + warp.thread_rank(), sums);
      }
      if (group < copy.groups()) write_bounds(warp.thread_rank(), group, count, sums);
    }
  }

 private:
  static constexpr int panel_vectors = bundle_panel_bytes / vector_bytes;

  struct [[gnu::may_alias]] alignas(16) vector {
    std::uint32_t words[4];
  };

  /// A lane's share of the panels of a warp's groups, in order.
  class code_stream {
   public:
    LLMKIT_DETAIL_INLINE code_stream(const head_copy& copy, int first_group, int groups_apart, int lane)
        : codes_(copy.codes),
          panels_(copy.panels()),
          gap_((groups_apart - 1) * panels_),
          end_(copy.groups() * panels_),
          lane_(lane),
          next_(first_group * panels_),
          left_(panels_) {}

    /// Prefetches all along the way would slow the stream down.
    LLMKIT_DETAIL_INLINE void prefetch_first() const {
      constexpr int line_words = 32;
      const int count = next_ < end_ ? smaller(panels_, 2) * words : 0;
      for (int i = lane_ * line_words; i < count; i += 32 * line_words)
        prefetch<address_space::global>(next_words() + i);
    }

    LLMKIT_DETAIL_INLINE void load_next() {
      if (next_ >= end_) return;
      const std::uint32_t* own = next_words() + 4 * lane_;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 2 * unit_words; ++i) load_vector<address_space::global, true>(own + 128 * i, packed_[i]);
      ++next_;
      if (--left_ > 0) return;
      next_ += gap_;
      left_ = panels_;
    }

    /// The operand for half of the group's tokens and one quad of each unit.
    LLMKIT_DETAIL_INLINE void unpack(int half, int quad, std::uint32_t (&operand)[4]) const {
      const auto* own = packed_ + half * unit_words;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 4; ++i) operand[i] = unpacked_quad(own[0][i], own[1][i], own[2][i], quad);
    }

   private:
    static constexpr int words = group_tokens * panel_words;

    [[nodiscard]] LLMKIT_DETAIL_INLINE const std::uint32_t* next_words() const {
      return codes_ + std::int64_t{next_} * words;
    }

    const std::uint32_t* codes_;
    int panels_;
    int gap_;
    int end_;
    int lane_;
    int next_;  ///< Among the panels of all groups.
    int left_;  ///< In its group.
    std::uint32_t packed_[2 * unit_words][4] = {};
  };

  /// Collective. Copies so many panels of each bundle into shared memory, panel after panel.
  template <class Team>
  LLMKIT_DETAIL_INLINE void hold(const Team& team, int bundles, int first_panel, int panels, vector* held) const {
    const vector* all = reinterpret_cast<const vector*>(rows.coded_hidden) +
                        (std::int64_t{first_row / bundle_rows} * copy.panels() + first_panel) * panel_vectors;
    team.sync();
    sweep<6>(
        team, bundles * panels * panel_vectors,
        [&](int i) {
          const int piece = i / panel_vectors;
          return all[(piece % bundles * copy.panels() + piece / bundles) * panel_vectors + i % panel_vectors];
        },
        [&](int i, const vector& own) { held[i] = own; });
    team.sync();
  }

  template <class Warp>
  LLMKIT_DETAIL_INLINE void add_panel(const Warp& warp, code_stream& stream, int bundles, const vector* hidden,
                                      std::int32_t (&sums)[most_bundles][2][4]) const {
    std::uint32_t codes[2][4][4];
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < 8; ++i) stream.unpack(i / 4, i % 4, codes[i / 4][i % 4]);
    stream.load_next();

    LLMKIT_DETAIL_UNROLL
    for (int bundle = 0; bundle < most_bundles; ++bundle) {
      if (bundle >= bundles) break;
      const vector own[] = {hidden[bundle * panel_vectors], hidden[bundle * panel_vectors + Warp::size()]};
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 8; ++i) {
        const int quad = i / 2;
        const std::uint32_t* pair = own[quad / 2].words + quad % 2 * 2;
        add_product(warp, codes[i % 2][quad], pair[0], pair[1], sums[bundle][i % 2]);
      }
    }
  }

  /// A lane has every eighth token of the group, for one row of each bundle.
  LLMKIT_DETAIL_INLINE void write_bounds(int lane, int group, int count,
                                         const std::int32_t (&sums)[most_bundles][2][4]) const {
    const int first_token = group * group_tokens + lane / 4;
    float steps[4];
    float biases[4];
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < 4; ++i) {
      steps[i] = copy.steps[first_token + 8 * i];
      biases[i] = bias[smaller(first_token + 8 * i, copy.vocab - 1)];
    }
    LLMKIT_DETAIL_UNROLL
    for (int bundle = 0; bundle < most_bundles; ++bundle) {
      const int own = bundle * bundle_rows + lane % 4;
      if (own >= count) break;
      const bound_terms terms = rows.terms[first_row + own];
      float* bounds = rows.logits.row(first_row + own) + first_token;
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < 4; ++i) {
        const std::int32_t* bytes = sums[bundle][i / 2] + i % 2 * 2;  // with four times the codes
        const float sum = multiply_add(static_cast<float>(bytes[0]), 64, 0.25f * static_cast<float>(bytes[1]));
        bounds[8 * i] = terms.upper(sum, steps[i]) + biases[i];
      }
    }
  }
};

}  // namespace llmkit::detail
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
