// The buffers of one call on a split vocabulary.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/runtime/scratch_layouts.hpp>
#include <llmkit/sharded/messages.hpp>
#include <llmkit/sharded/share_results.hpp>

namespace llmkit::detail {

struct shard_sizes {
  shard_plan plan;
  int ranks = 1;
  int rows = 0;
  int width = 0;  ///< Of the rank's slice.
  int vocab = 0;
  int score_bytes = 4;
  figures_body body;
  int output_words = 0;
  std::size_t source_bytes = 0;  ///< The scratch of a source that computes its logits, or else 0.

  /// The most whole rows that a rank runs.
  [[nodiscard]] int rows_each() const { return plan.has_hidden_state ? rows : (rows + ranks - 1) / ranks; }

  [[nodiscard]] int first_row_of(int rank) const {
    return plan.has_hidden_state ? 0 : smaller(rank * rows_each(), rows);
  }

  [[nodiscard]] int rows_of(int rank) const { return smaller(rows_each(), rows - first_row_of(rank)); }
};

/// A stride that keeps every row aligned for vector loads.
constexpr int aligned_stride(int width) { return (width + 7) / 8 * 8; }

struct shard_scratch {
  /// The scratch of the engine and of the source comes first, where each of their launches takes it.
  shard_scratch(scratch_arena& arena, const demand& wanted, const shard_sizes& sizes) {
    const auto scores = [&](std::int64_t rows, int width) {
      return arena.take<std::byte>(static_cast<std::size_t>(rows * width * sizes.score_bytes));
    };
    const auto open = [&]<class Head>(mailbox<Head>& box, int words) {
      box = mailbox<Head>{nullptr, nullptr, sizes.rows, sizes.ranks, words};
      box.own = arena.take<key>(static_cast<std::size_t>(box.words_of_rank()));
      box.all = arena.take<key>(static_cast<std::size_t>(box.words_of_rank() * sizes.ranks));
    };
    arena.take<std::byte>(
        larger(sizes.source_bytes, measure<wide_scratch>(arena.is_gpu(), wanted, sizes.rows, sizes.vocab)));
    if (sizes.source_bytes > 0) computed = scores(sizes.rows, aligned_stride(sizes.width + 8));
    if (sizes.plan.protocol != shard_protocol::whole_rows) {
      open(notes, larger(sizes.plan.candidates(), larger(sizes.body.listed, 1)));
      open(figures, sizes.body.words());
      return;
    }
    packed = scores(std::int64_t{sizes.rows} * (sizes.plan.has_hidden_state ? sizes.ranks : 1), sizes.width);
    arrived = scores(sizes.rows_each(), sizes.vocab);
    joined = scores(sizes.rows_each(), aligned_stride(sizes.vocab));
    records = result_records{.rows_each = sizes.rows_each(),
                             .ranks = sizes.ranks,
                             .words = 1 + sizes.output_words + sizes.plan.state_bytes / 4};
    const auto words = static_cast<std::size_t>(records.rows_each) * static_cast<std::size_t>(records.words);
    records.own = arena.take<std::uint32_t>(words);
    records.all = arena.take<std::uint32_t>(words * static_cast<std::size_t>(sizes.ranks));
  }

  std::byte* computed = nullptr;  ///< The source's logits, where the engine's scratch cannot overwrite them.
  mailbox<slice_note> notes;
  mailbox<slice_figures> figures;
  std::byte* packed = nullptr;
  std::byte* arrived = nullptr;
  std::byte* joined = nullptr;
  result_records records;
};

}  // namespace llmkit::detail
