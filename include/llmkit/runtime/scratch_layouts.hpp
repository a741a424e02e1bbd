// What each kernel keeps in scratch. A layout's constructor takes its arrays from an arena, and so both measures the
// scratch and carves it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <llmkit/core/expert_grouping.hpp>
#include <llmkit/engine/top_k/tuning.hpp>
#include <llmkit/engine/wide/tuning.hpp>
#include <llmkit/kernels/grouping_layout.hpp>
#include <llmkit/runtime/executor.hpp>

namespace llmkit::detail {

/// Hands out arrays that are aligned to 16 bytes. Without memory it only adds up their sizes.
class scratch_arena {
 public:
  explicit scratch_arena(bool is_gpu, std::byte* memory = nullptr) : is_gpu_(is_gpu), memory_(memory) {}

  template <class T>
  T* take(std::size_t count) {
    T* array = memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + used_);
    used_ += (count * sizeof(T) + 15) / 16 * 16;
    return array;
  }

  /// A CPU's rows take turns at one row's memory.
  [[nodiscard]] std::size_t at_once(int rows) const { return static_cast<std::size_t>(is_gpu_ ? rows : 1); }

  [[nodiscard]] bool is_gpu() const { return is_gpu_; }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  bool is_gpu_;
  std::byte* memory_;
  std::size_t used_ = 0;
};

template <class Layout, class... Sizes>
std::size_t measure(bool is_gpu, const Sizes&... sizes) {
  scratch_arena arena(is_gpu);
  [[maybe_unused]] const Layout layout(arena, sizes...);
  return arena.used();
}

template <class Layout, class On, class... Sizes>
Layout carve(On& on, const Sizes&... sizes) {
  scratch_arena arena(has_warps<On>, executor<On>::scratch(on, measure<Layout>(has_warps<On>, sizes...)));
  return Layout(arena, sizes...);
}

/// For the wide engine. It is enough for any smaller batch too.
struct wide_scratch {
  wide_scratch(scratch_arena& arena, const demand& wanted, int rows, int width)
      : overlay_bytes(static_cast<std::uint32_t>(overlay_size_for(wanted, width).total())) {
    const int split_rows = arena.is_gpu() && may_split(1, width) ? smaller(rows, max_split_rows) : 0;
    const std::size_t summarised =
        needs_global_summaries(width) ? arena.at_once(rows) : static_cast<std::size_t>(split_rows);
    summaries = arena.take<float>(summarised * summary_floats(width, wanted.moments));
    all_overlay_bytes = global_overlay_bytes(arena.at_once(rows), overlay_bytes);
    overlays = arena.take<std::byte>(all_overlay_bytes);
  }

  std::uint32_t overlay_bytes;  ///< For each row.
  std::size_t all_overlay_bytes;
  float* summaries;
  std::byte* overlays;
};

/// For a selection by counting.
struct count_scratch {
  count_scratch(scratch_arena& arena, int rows, const count_layout& layout)
      : bitmaps(arena.take<std::byte>(arena.at_once(rows) * layout.global_bitmap_bytes)),
        lists(arena.take<listed_entry>(arena.at_once(rows) * static_cast<std::size_t>(layout.joint_capacity))) {}

  std::byte* bitmaps;
  listed_entry* lists;
};

/// The most that `select` takes of rows that are not pooled, in either engine.
inline std::size_t most_select_scratch(bool is_gpu, const demand& wanted, int rows, int width) {
  const std::size_t wide = measure<wide_scratch>(is_gpu, wanted, rows, width);
  if (wanted.exceeds_counting) return wide;
  const count_layout split = lay_out_count(width, is_gpu ? useful_splits(width) : 1);
  return larger(larger(wide, measure<count_scratch>(is_gpu, rows, lay_out_count(width, 1))),
                measure<count_scratch>(is_gpu, smaller(rows, max_split_selections), split));
}

// An operation of several kernels keeps what passes between them after the scratch that each takes for itself.

struct pooled_scratch {
  pooled_scratch(scratch_arena& arena, const demand& wanted, int width) {
    const auto tiles = static_cast<std::size_t>(tiles_in(width));
    arena.take<std::byte>(most_select_scratch(arena.is_gpu(), wanted, 1, width));
    row = arena.take<float>(tiles * tile_width);
    nan_flags = arena.take<std::uint32_t>(tiles);
  }

  float* row;
  std::uint32_t* nan_flags;
};

enum class label_kind : std::uint32_t { ignored, predicted, outside_row };

struct loss_scratch {
  loss_scratch(scratch_arena& arena, const demand& wanted, int rows, int width)
      : of_engine(arena, wanted, rows, width),
        logprobs(arena.take<float>(static_cast<std::size_t>(rows))),
        kinds(arena.take<label_kind>(static_cast<std::size_t>(rows))) {}

  wide_scratch of_engine;
  float* logprobs;
  label_kind* kinds;
};

/// For a verifier. `draft_width` is 0 unless there is a drafter, whose chain's results it keeps.
struct draft_scratch {
  draft_scratch(scratch_arena& arena, std::size_t engine_bytes, int rows, int draft_width) {
    const int stride = (draft_width + 3) / 4 * 4;
    arena.take<std::byte>(engine_bytes);
    scales = arena.take<softmax_scale>(static_cast<std::size_t>(rows));
    scores = {arena.take<float>(static_cast<std::size_t>(rows) * static_cast<std::size_t>(stride)), stride, rows,
              draft_width};
  }

  softmax_scale* scales;
  matrix<float> scores;
};

struct grouping_scratch {
  grouping_scratch(scratch_arena& arena, const grouping_layout& layout)
      : counts(arena.take<std::uint32_t>(layout.count_words())),
        tables(arena.take<std::uint32_t>(layout.global_table_words())) {}

  std::uint32_t* counts;
  std::uint32_t* tables;
};

/// A second demand is that of a drafter's chain.
inline std::size_t most_scratch_for(bool is_gpu, int rows, int width, std::initializer_list<demand> demands) {
  std::size_t engine_bytes = 0;
  std::size_t most = 0;
  for (const demand& wanted : demands) {
    engine_bytes = larger(engine_bytes, measure<wide_scratch>(is_gpu, wanted, rows, width));
    most = larger(most, most_select_scratch(is_gpu, wanted, rows, width));
    most = larger(most, measure<pooled_scratch>(is_gpu, wanted, width));
    most = larger(most, measure<loss_scratch>(is_gpu, wanted, rows, width));
  }
  return larger(most, measure<draft_scratch>(is_gpu, engine_bytes, rows, demands.size() > 1 ? width : 0));
}

template <class... Chains>
std::size_t most_scratch(bool is_gpu, std::int64_t rows, std::int64_t width, const Chains&... chains) {
  return most_scratch_for(is_gpu, static_cast<int>(rows), static_cast<int>(width), {demand_of(chains)...});
}

template <class Grouping>
std::size_t most_grouping_scratch(bool is_gpu, const Grouping& grouping, std::int64_t tokens, std::int64_t k) {
  const auto bytes_for = [&](int count) {
    return measure<grouping_scratch>(is_gpu, lay_out_grouping(count, grouping.experts, is_gpu));
  };
  const int most = count_slots(grouping, tokens, k);
  // Where blocks grow there are fewer of them, so fewer slots may take more.
  return larger(bytes_for(most), bytes_for(smaller(most, grouping_layout::slots_for_small_blocks)));
}

}  // namespace llmkit::detail
