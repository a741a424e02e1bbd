// Selects a prefix of each short row, such as a token's attention heads, by ranking all of it. A block takes a row.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/engine/counted_sources.hpp>
#include <llmkit/engine/index_writer.hpp>
#include <llmkit/engine/ranking.hpp>
#include <llmkit/engine/select_tuning.hpp>

namespace llmkit::detail {

struct ranked_storage {
  key keys[max_ranked_width];
  int ranks[max_ranked_width];
};

/// For teams of whole warps. block_work.hpp has the interface.
template <class Source>
struct ranked_selection {
  static constexpr int max_threads = 4 * max_ranked_width;

  index_targets targets;
  Source source;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* memory) const {
    wait_for_previous_kernel();
    auto& shared = *reinterpret_cast<ranked_storage*>(memory);
    const auto scores = source.scores_of(team, row);
    bool saw_nan = false;
    for_each_index(team, scores.width, [&](int id) {
      const float score = scores.at(id);
      saw_nan = saw_nan || std::isnan(score);
      shared.keys[id] = make_key(clean(score), id);
    });
    saw_nan = team.any(saw_nan);
    for_each_prefix(
        team, shared.keys, scores.width, [](int /*other*/) { return 1; },
        [&](int id, int rank) { shared.ranks[id] = rank; });
    team.sync();
    if (team.rank() >= Team::warp_size) return;

    const auto warp = team.warp();
    const index_writer writer(targets, row);
    const row_prefix prefix = source.prefix_of(warp, row, scores.width);
    const bool is_refused = prefix.count == refused_count;
    const int width = is_refused ? 0 : scores.width;
    const int count = list(warp, writer, shared, row, width, prefix);
    writer.finish(warp, width, count, width - count,
                  width > 0 ? status_of_list(count, saw_nan) : status_of_skipped(source.is_padding(row), is_refused));
  }

 private:
  template <class Warp>
  LLMKIT_DETAIL_INLINE int list(const Warp& warp, const index_writer& writer, const ranked_storage& shared, int row,
                                int width, row_prefix prefix) const {
    int count = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int first = 0; first < width; first += Warp::size()) {
      const int id = first + warp.rank();
      const key entry = id < width ? shared.keys[id] : 0;
      const bool stays = entry >= prefix.lowest && shared.ranks[id] < prefix.count;
      const std::uint32_t staying = warp.lanes_where(stays);
      const int before = count + cuda::std::popcount(staying & bits_below(warp.rank(), 0));
      count += cuda::std::popcount(staying);
      if (stays) {
        writer.put(writer.is_by_rank() ? shared.ranks[id] : before, id,
                   [&](int /*id*/) { return source.mapped(row, score_of(entry)); });
      }
      if (!writer.wants_sets()) continue;
      if (!stays && id < width && id - before < writer.complement_capacity()) writer.put_removed(id - before, id);
      if (warp.rank() == 0) writer.put_mask_word(first / 32, staying);
    }
    return count;
  }
};

}  // namespace llmkit::detail
