// The probabilities that a draft was drawn with, by the target's ids.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/decode/drafts/node_job.hpp>
#include <llmkit/kernels/apply.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit::detail {

struct draft_model_method {
  static constexpr bool reads_draft_model = true;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return true; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool needs_drafted_token() { return true; }

  /// Collective.
  template <class Row>
  LLMKIT_DETAIL_INLINE static void write_scale(const Row& row, softmax_scale& to) {
    const softmax_scale scale{row.best, row.best == removed ? 0 : log_of(row.total_mass())};
    if (row.team.thread_rank() == 0) to = scale;
  }
};

/// Finds the scale of the draft model's logits. Its chain is empty.
struct draft_scaling : draft_model_method {
  softmax_scale* scales = nullptr;

  template <class Row>
  LLMKIT_DETAIL_INLINE void score(Row& row, const node_place& place) const {
    write_scale(row, scales[place.kept_row]);
  }
};

template <>
struct job_kernels<node_job<draft_scaling>> {
  template <class On, class Chain, class T>
  static void launch(On& on, const Chain& /*empty*/, const batch<T>& input, const node_job<draft_scaling>& job) {
    launch_job(on, llmkit::chain(), input, job);
  }
};

/// Keeps what a drafter's chain leaves of those logits, and finds its scale.
struct draft_keeping : draft_model_method {
  softmax_scale* scales = nullptr;
  matrix<float> kept;

  template <class Row>
  LLMKIT_DETAIL_INLINE void score(Row& row, const node_place& place) const {
    const walk_end end = walk(row, walk_goal{.rules = row.steps.rules(), .reads_total = true});
    if (end.listed == 0) write_scale(row, scales[place.kept_row]);
    write_scores(row, end, any_scores<void>(kept), place.kept_row);
    if (end.listed == 0 || !row.in_first_warp()) return;
    const auto list = list_left(row, end);
    const softmax_scale scale{list.best(), list.best() == removed ? 0 : log_of(list.total_mass())};
    if (row.team.thread_rank() == 0) scales[place.kept_row] = scale;
  }
};

/// The draft model's column for each of the target's ids. Without a table, they are the same.
struct column_table {
  std::uint32_t* entries = nullptr;  ///< One more than the column, and so 0 for none.
  std::uint32_t* faults = nullptr;   ///< For each part of the ids, whether the caller's map is no good.
  int width = 0;
  int parts = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE int column_of(int id) const {
    if (entries == nullptr) return id;
    return id >= 0 && id < width ? static_cast<int>(entries[id]) - 1 : -1;
  }

  /// Collective.
  template <class Team>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_faulty(const Team& team) const {
    if (entries == nullptr) return false;
    bool has_fault = false;
    for_each_index(team, parts, [&](int part) { has_fault |= faults[part] != 0; });
    return team.any(has_fault);
  }
};

/// Turns the map from columns to ids around. Each block reads all of it and fills its part of the table in its own
/// memory, so no kernel has to clear the table first. A CPU's one block fills the table itself.
struct invert_map_work {
  static constexpr int max_threads = max_block_threads;
  static constexpr int ids_each = 4096;

  input_array ids;
  column_table table;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int part, std::byte* memory) const {
    wait_for_previous_kernel();
    let_next_kernel_start();
    constexpr bool is_alone = Team::warp_size == 1;
    const int first = part * ids_each;
    const int count = is_alone ? table.width : smaller(ids_each, table.width - first);
    std::uint32_t* own = is_alone ? table.entries : reinterpret_cast<std::uint32_t*>(memory);
    for_each_index(team, count, [&](int i) { own[i] = 0; });
    team.sync();

    bool is_faulty = false;
    sweep<16>(
        team, ids.size(), [&](int column) { return ids.read<int>(column); },
        [&](int column, int id) {
          is_faulty |= id < 0 || id >= table.width;
          if (id >= first && id - first < count)
            is_faulty |= team.fetch_max(own[id - first], static_cast<std::uint32_t>(column) + 1) != 0;
        });
    is_faulty = team.any(is_faulty);
    if (team.thread_rank() == 0) table.faults[part] = is_faulty ? 1 : 0;
    if (!is_alone) for_each_index(team, count, [&](int i) { table.entries[first + i] = own[i]; });
  }
};

/// What the kernels above have found out about the draft model.
struct draft_model {
  any_scores<const void> scores;
  bool is_kept = false;  ///< Whether those are what a drafter's chain has left, and not the caller's logits.
  const softmax_scale* scales = nullptr;
  column_table columns;
};

/// The draft model at one node. Left out, it gives no id any probability.
struct draft_row {
  const draft_model* model = nullptr;
  int index = 0;
  int width = 0;
  softmax_scale scale;

  [[nodiscard]] LLMKIT_DETAIL_INLINE float logprob_of(int id) const {
    if (width == 0) return removed;
    const int column = model->columns.column_of(id);
    if (column < 0 || column >= width) return removed;
    const auto load = [&]<class T>(const T* row) { return widen<T>(load_bits(row + column)); };
    return scale.logprob_of(clean(model->scores.with_row(index, load)));
  }
};

}  // namespace llmkit::detail
