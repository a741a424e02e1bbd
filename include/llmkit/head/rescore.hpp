// Computes the exact logits that rows have asked for in one round: those that they listed, or all.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/head/dot.hpp>
#include <llmkit/head/rows.hpp>

namespace llmkit::detail {

template <class T>
struct rescore_work {
  static constexpr int max_threads = 256;
  static constexpr int least_blocks = 2;

  head_weights<T> weights;
  head_rows rows;
  int blocks = 1;
  int round = 0;
  bool is_last_round = false;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    const auto warp = team.warp();
    const auto whole_rows_from = [&](int first) {
      return warp.bits_where([&](int i) { return first + i < rows.count && asks(first + i, row_need::all_logits); });
    };
    const std::uint32_t first_whole_rows = whole_rows_from(0);  // here, so that its load overlaps the next

    const int blocks_each = larger(blocks / rows.count, 1);
    for (int row = block / blocks_each; row < rows.count && block < blocks_each * rows.count; row += blocks) {
      if (!asks(row, row_need::listed_logits)) continue;
      if (rescore_list(team, row, share_of(team, block % blocks_each, blocks_each)))
        compute_all(*this, warp, row, 1, share_of(team, 0, 1));
    }
    for (int first = 0; first < rows.count; first += 32) {
      const std::uint32_t whole_rows = first == 0 ? first_whole_rows : whole_rows_from(first);
      if (whole_rows != 0) compute_all(*this, warp, first, whole_rows, share_of(team, block, blocks));
    }
  }

 private:
  /// A warp's place among those that share some work.
  struct warp_share {
    int index = 0;
    int count = 1;
  };

  /// Neighbouring shares go to different blocks, so that a short list is spread over all multiprocessors.
  template <class Team>
  LLMKIT_DETAIL_INLINE static warp_share share_of(const Team& team, int block, int among) {
    return {team.thread_rank() / Team::warp_size * among + block, Team::size() / Team::warp_size * among};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool asks(int row, row_need need) const {
    const row_progress& own = rows.progress[row];
    return (own.round == round) & (own.need == need);
  }

  /// Collective. Returns true if this block must compute all of the row: it was the first to find the copy stale, and
  /// no round is left in which the row could ask for that.
  template <class Team>
  LLMKIT_DETAIL_INLINE bool rescore_list(const Team& team, int row, warp_share share) const {
    const auto warp = team.warp();
    row_progress& progress = rows.progress[row];
    const auto end = static_cast<int>(progress.listed);
    bool is_stale = false;
    // Each lane looks after one of the warp's next tokens, so that only the weights' loads wait for each other.
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = static_cast<int>(progress.rescored) + share.index; first < end;
         first += warp.size() * share.count) {
      const int own = first + warp.thread_rank() * share.count;
      const int token = rows.list(row)[own < end ? own : first];
      float& entry = rows.logits.row(row)[token];
      const float upper = own < end ? entry : 0;
      const float step = rows.steps[token];
      float logit = 0;
      LLMKIT_DETAIL_NO_UNROLL
      for (int lane = 0; lane < warp.size() && first + lane * share.count < end; ++lane) {
        dot_products<T, 1, 1> dot{{weights.row(warp.of_lane(token, lane))}, rows.hidden, {row}};
        dot.template compute<sizeof(T) == 2 ? 8 : 4>(warp, weights);
        if (lane == warp.thread_rank()) logit = dot.sums[0][0];
      }
      if (own >= end) continue;

      logit += weights.bias[token];
      const float width = 2 * rows.terms[row].half_width(step);
      const float lower = upper - 1.001f * width - 0x1p-21f * fabsf(upper);
      is_stale |= fabsf(upper) <= FLT_MAX && !(logit >= lower && logit <= upper);
      entry = logit;
      set_bit(warp, rows.exact_ids(row), token);
    }
    const bool is_first = is_stale && warp.set_bits(progress.is_stale, 1) == 0;
    return is_last_round && team.any(is_first);
  }

  /// Collective. Computes the warp's share of the rows `first_row + i` for the bits `i` of `wanted`. Eight rows share a
  /// read of the weights: more would be bound by the arithmetic.
  template <class Warp>
  LLMKIT_DETAIL_OUTLINE static void compute_all(const rescore_work& self, Warp warp, int first_row,
                                                std::uint32_t wanted, warp_share share) {
    constexpr int tokens = Warp::warp_size == 1 ? 1 : 4;
    const int vocab = self.weights.count;
    const matrix<float> hidden = self.rows.hidden;
    LLMKIT_DETAIL_NO_UNROLL
    while (wanted != 0) {
      some_rows own{first_row, 0};
      for (; wanted != 0 && own.count < some_rows::most; wanted &= wanted - 1)
        own.offsets |= static_cast<std::uint64_t>(lowest_bit(wanted)) << 8 * own.count++;
      LLMKIT_DETAIL_NO_UNROLL
      for (int first = share.index * tokens; first < vocab; first += share.count * tokens) {
        dot_products<T, tokens, some_rows::most> dot{{}, hidden, own};
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < tokens; ++i) dot.weights[i] = self.weights.row(smaller(first + i, vocab - 1));
        dot.template compute<4 / sizeof(T)>(warp, self.weights);
        for_each_index(warp, own.count * tokens, [&](int i) {
          if (const int token = first + i % tokens; token < vocab)
            self.rows.logits.row(own[i / tokens])[token] = dot.sum_at(i) + self.weights.bias[token];
        });
      }
    }
  }
};

}  // namespace llmkit::detail
