// The kernel that gives every rank the outputs and states of the rows that another rank has run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/sharded/merge_figures.hpp>
#include <llmkit/sharded/protocol.hpp>

namespace llmkit::detail {

/// A call's outputs as plain 32-bit words.
class output_words {
 public:
  using word [[gnu::may_alias]] = std::uint32_t;

  void add(const auto& output) {
    digest_ *= 31;
    if (!output.given()) return;
    const region memory = output.memory();
    const int each = memory.element_bytes / 4;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a region forgets that an output may be written
    word* first = static_cast<word*>(const_cast<void*>(memory.data));
    const int width = static_cast<int>(memory.width) * each;
    tables_[count_++] = {first, memory.stride * each, width};
    width_ += width;
    digest_ += static_cast<std::uint32_t>(width);
  }

  /// Of all outputs of a row.
  [[nodiscard]] LLMKIT_HOST_DEVICE int width() const { return width_; }

  /// Differs, as a rule, between calls whose outputs differ in kind or size.
  [[nodiscard]] std::uint32_t digest() const { return digest_; }

  /// Collective. Calls `visit(word, i)` for each `i` below the width.
  template <class Team, class Visit>
  LLMKIT_DETAIL_INLINE void for_each(const Team& team, int row, Visit visit) const {
    LLMKIT_DETAIL_NO_UNROLL
    for (int i = 0, before = 0; i < count_; before += tables_[i++].width) {
      const table& own = tables_[i];
      for_each_index(team, own.width, [&](int j) { visit(own.first[row * own.stride + j], before + j); });
    }
  }

 private:
  struct table {
    word* first = nullptr;
    std::int64_t stride = 0;
    int width = 0;
  };

  table tables_[9] = {};
  int count_ = 0;
  int width_ = 0;
  std::uint32_t digest_ = 0;
};

/// A record for each row of a share: the rank's count of live rows, the outputs, and the states.
struct result_records {
  std::uint32_t* own = nullptr;
  std::uint32_t* all = nullptr;
  int rows_each = 0;
  int ranks = 0;
  int words = 0;
};

/// Packs the rank's share with a block for each of its records, or else unpacks with a block for each row.
template <class Chain>
struct share_results_work {
  static constexpr int max_threads = 64;

  bool packs = false;
  int first_row = 0;
  int rows = 0;
  param<int> live_rows;
  result_records records;
  output_words outputs;
  row_results results;
  Chain stateful;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    const int live = smaller(larger(live_rows[0], 0), rows);
    packs ? pack(team, block, live) : unpack(team, block, live);
  }

 private:
  template <class Team>
  LLMKIT_DETAIL_INLINE void pack(const Team& team, int position, int live) const {
    std::uint32_t* record = records.own + std::int64_t{position} * records.words;
    for_each_index(team, records.words, [&](int i) { record[i] = i == 0 ? static_cast<std::uint32_t>(live) : 0; });
    const int row = first_row + position;
    if (row >= rows) return;
    team.sync();
    outputs.for_each(team, row, [&](const output_words::word& output, int i) { record[1 + i] = output; });
    if (team.thread_rank() == 0 && row < live) copy_states(row, record);
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void unpack(const Team& team, int row, int live) const {
    std::uint32_t* record = records.all + std::int64_t{row} * records.words;
    if ((row < live) != (row < static_cast<int>(record[0]))) {
      // The ranks disagree on the count of `first_rows`.
      if (team.thread_rank() == 0)
        results.write_none(row, row < live ? dead_token : -1, row < live ? refused_status : row_status::ok);
      return;
    }
    outputs.for_each(team, row, [&](output_words::word& output, int i) { output = record[1 + i]; });
    const bool is_own = row >= first_row && row < first_row + records.rows_each;
    if (team.thread_rank() == 0 && row < live && !is_own) copy_states(row, record);
  }

  LLMKIT_DETAIL_INLINE void copy_states(int row, std::uint32_t* record) const {
    std::uint32_t* next = record + 1 + outputs.width();
    const int stages = link_traits<Chain>::size(stateful, row);
    LLMKIT_DETAIL_NO_UNROLL
    for (int position = 0; position < (stages <= max_stages ? stages : 0); ++position) {
      link_traits<Chain>::visit(stateful, row, position, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
        if constexpr (shows_state<Stage>) {
          constexpr int words = state_bytes_of<Stage> / 4;
          auto* state = reinterpret_cast<output_words::word*>(stage.state[row]);
          static_assert(alignof(decltype(*stage.state[row])) % 4 == 0);
          for (int i = 0; state != nullptr && i < words; ++i) (packs ? next[i] : state[i]) = packs ? state[i] : next[i];
          next += words;
        }
      });
    }
  }
};

}  // namespace llmkit::detail
