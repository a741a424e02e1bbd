// Selects a prefix of each short row, such as a token's attention heads, by ranking all of it. A block takes a row.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/engine/common/ranking.hpp>
#include <llmkit/engine/top_k/sources.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/kernels/indices/writer.hpp>

namespace llmkit::detail {

struct ranked_storage {
  alignas(16) key keys[max_ranked_width];
  int ranks[max_ranked_width];
};

/// For teams of whole warps, with a thread or more for each entry.
template <class Source>
struct ranked_selection {
  static constexpr int max_threads = 4 * max_ranked_width;

  bool has_four_each = false;  ///< Whether four threads share the ranking of an entry.
  Source source;
  index_targets targets;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* memory) const {
    wait_for_previous_kernel();
    auto& shared = *reinterpret_cast<ranked_storage*>(memory);
    const auto scores = source.scores_of(team, row);
    const int id = team.thread_rank();
    const int padded = words_for(source.width()) * 32;
    const float score = id < scores.width ? scores.at(id) : removed;
    const row_prefix prefix = prefix_unless_empty(team, source, row, scores.width);
    if (id < padded) shared.keys[id] = make_key(clean(score), id);
    const bool saw_nan = team.any(std::isnan(score));
    if (has_four_each) {
      rank_all<4>(team, shared, padded, prefix.lowest_key());
    } else {
      rank_all<1>(team, shared, padded, prefix.lowest_key());
    }
    team.sync();
    if (id >= padded) return;

    const index_writer writer(targets, row);
    const bool is_refused = prefix.count == refused_count;
    const int width = is_refused ? 0 : scores.width;
    const int count = list(team, writer, shared, row, width, prefix.count);
    if (id >= Team::warp_size) return;
    writer.finish(team.warp(), width, count, width - count,
                  width > 0 ? status_of_list(count, saw_nan) : status_of_skipped(source.is_padding(row), is_refused));
  }

 private:
  /// An entry below `lowest` gets a rank that no count reaches.
  template <int Lanes, class Team>
  LLMKIT_DETAIL_INLINE static void rank_all(const Team& team, ranked_storage& shared, int padded, key lowest) {
    const int id = team.thread_rank() / Lanes;
    const key own = shared.keys[id];
    const int rank = weight_above<Lanes, 8>(team, own, padded, [&](int i) { return shared.keys[i]; }, count_each{});

    if (team.thread_rank() % Lanes == 0) shared.ranks[id] = own >= lowest ? rank : INT32_MAX;
  }

  /// Each thread lists the entry with its number. Returns the length of the whole list.
  template <class Team>
  LLMKIT_DETAIL_INLINE int list(const Team& team, const index_writer& writer, const ranked_storage& shared, int row,
                                int width, int wanted) const {
    const int id = team.thread_rank();
    int count = 0;
    int before = 0;
    int listed_before = 0;
    const int most_listed = smaller(wanted, writer.capacity());
    LLMKIT_DETAIL_UNROLL
    for (int word = 0; word < max_ranked_width / 32; ++word) {
      const int other = 32 * word + id % 32;
      const std::uint32_t staying = team.lanes_where(other < width && shared.ranks[other] < wanted);
      count += cuda::std::popcount(staying);
      before += cuda::std::popcount(staying & bits_below(id, word));
      if (most_listed < wanted) [[unlikely]] {
        const std::uint32_t listed = team.lanes_where(other < width && shared.ranks[other] < most_listed);
        listed_before += cuda::std::popcount(listed & bits_below(id, word));
      }
    }
    const int rank = shared.ranks[id];
    if (rank < most_listed) {
      writer.put(writer.is_by_rank() ? rank : (most_listed < wanted ? listed_before : before), id,
                 [&](int /*id*/) { return source.mapped(row, score_of(shared.keys[id])); });
    }
    if (writer.wants_sets()) [[unlikely]] {
      const std::uint32_t staying = team.lanes_where(rank < wanted);
      if (id % 32 == 0 && id < width) writer.put_mask_word(id / 32, staying);
      if (rank >= wanted && id < width && id - before < writer.complement_capacity())
        writer.put_removed(id - before, id);
    }
    return count;
  }
};

}  // namespace llmkit::detail
