// A row that fits one warp's registers.
//
// It starts *spread*: lane `l` holds the ids `l`, `l + 32` and so on. A cut to 32 entries or fewer makes it a *list*,
// with an entry for each lane, in rank order at that time. The one thread of a CPU holds all of either.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/core/keys.hpp>
#include <llmkit/engine/tile_load.hpp>

namespace llmkit::detail {

inline constexpr int max_narrow_width = 1024;
inline constexpr int list_capacity = 32;

/// The least of the capacities that are compiled.
LLMKIT_HOST_DEVICE constexpr int narrow_capacity_for(int width) {
  int capacity = 2 * list_capacity;
  while (capacity < width) capacity *= 2;
  return capacity;
}

struct alignas(8) entry {
  float score;
  int id;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_ahead_of(entry other) const {
    return (score > other.score) | ((score == other.score) & (id < other.id));
  }
};

/// Entries are ranked against this many at a time.
inline constexpr int rank_batch = 4;

template <int Capacity, bool HasTallies>
struct narrow_storage {
  static constexpr int capacity = Capacity;

  struct for_groups {
    float of_id[Capacity];
    float of_group[Capacity];
  };

  float aside[Capacity];  ///< For `choose_by`, by id.
  entry list[list_capacity];

  // One algorithm at a time uses these, and starts with a sync.
  union {
    alignas(16) entry gathered[Capacity + rank_batch];
    for_groups groups;
    float marks[Capacity];
    std::uint32_t tallies[HasTallies ? 3 : 1][Capacity];
  };
};

template <class Warp, class Storage>
class narrow_row {
  static constexpr bool is_serial = Warp::warp_size == 1;
  static constexpr int list_each = list_capacity / Warp::warp_size;

 public:
  using warp_type = Warp;

  /// The most entries that a thread holds.
  static constexpr int each = Storage::capacity / Warp::warp_size;

  /// It only starts the loads: `make_clean` comes next.
  template <class T>
  LLMKIT_DETAIL_INLINE narrow_row(const Warp& warp, Storage& shared, const T* input, int width, int index)
      : warp_(warp), shared_(&shared), width_(width), index_(index) {
    input = opaque(input);
    for_each_spread([&](int i, int id) {
      scores_[i] = widen<T>(load_bits<Warp::input>(input + static_cast<unsigned>(id_in_row(id))));
    });
  }

  /// `id`, or the last if it lies past the row. A load from there needs no branch.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int id_in_row(int id) const { return is_serial ? id : smaller(id, width_ - 1); }

  [[nodiscard]] LLMKIT_DETAIL_INLINE const Warp& warp() const { return warp_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE Storage& shared() const { return *shared_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int width() const { return width_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int index() const { return index_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_list() const { return is_list_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_refused() const { return is_refused_; }

  /// Whether a `choose_by` has ended, so that its keys are aside.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_chosen() const { return has_chosen_; }

  /// Whether it is a list of at most this length.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_list_within(int length) const { return is_list_ && length_ <= length; }

  /// Collective. Before `make_clean`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool has_nan() const {
    bool own = false;
    for_each_spread([&](int i, int /*id*/) { own |= std::isnan(scores_[i]); });
    return warp_.any(own);
  }

  LLMKIT_DETAIL_INLINE void make_clean() {
    for_each_spread([&](int i, int id) { scores_[i] = id < width_ ? clean(scores_[i]) : removed; });
  }

  /// Calls `visit(score, id)` for this thread's entries. Removed ones take part, and their ids may lie past the row.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each(Visit visit) const {
    for_each_slot([&](int i, int id) { visit(scores_[i], id); });
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_live(Visit visit) const {
    for_each([&](float score, int id) {
      if (score != removed) visit(score, id);
    });
  }

  /// `score = change(score, id)` for the same entries. The results must be clean, and removed entries stay so.
  template <class Change>
  LLMKIT_DETAIL_INLINE void transform(Change change) {
    for_each_slot([&](int i, int id) { scores_[i] = change(scores_[i], id); });
  }

  template <class Stays>
  LLMKIT_DETAIL_INLINE void keep_where(Stays stays) {
    transform([&](float score, int id) { return stays(score, id) ? score : removed; });
  }

  /// This thread's entries that pass `test(score, id)`.
  template <class Test>
  [[nodiscard]] LLMKIT_DETAIL_INLINE int count_own(Test test) const {
    int count = 0;
    for_each([&](float score, int id) { count += test(score, id) ? 1 : 0; });
    return count;
  }

  /// The best of every `Parts`-th entry of this thread.
  template <int Parts>
  LLMKIT_DETAIL_INLINE void best_of_parts(float (&best)[Parts]) const {
    LLMKIT_DETAIL_UNROLL
    for (float& of_part : best) of_part = removed;
    for_each_slot([&](int i, int /*id*/) {
      best[i % Parts] = i < Parts ? scores_[i] : max_of_numbers(best[i % Parts], scores_[i]);
    });
  }

  /// Collective. `removed` if the row is dead.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float best() const {
    float own[1];
    best_of_parts(own);
    return score_at_ordinal(warp_.max_word(ordinal_of(own[0])));
  }

  /// Collective. Writes every score of the row, removed ones too. They are ready after the next sync.
  LLMKIT_DETAIL_INLINE void store(float* of_id) const {
    warp_.sync();
    for_each_spread([&](int i, int id) { of_id[id] = is_list_ ? removed : scores_[i]; });
    if (!is_list_) return;
    warp_.sync();
    for_each_live([&](float score, int id) { of_id[id] = score; });
  }

  LLMKIT_DETAIL_INLINE void start_choice() {
    // The removed entries of a list have no id of their own.
    for_each([&](float score, int id) {
      if (!is_list_ || score != removed) shared_->aside[id] = score;
    });
  }

  LLMKIT_DETAIL_INLINE void end_choice() {
    transform([&](float score, int id) {
      if (score == removed) return removed;
      const float before = shared_->aside[id];
      shared_->aside[id] = score;
      return before;
    });
    has_chosen_ = true;
  }

  /// Takes the first `length` entries of the storage's list as the row.
  LLMKIT_DETAIL_INLINE void become_list(int length) {
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < list_each; ++i) {
      const int position = warp_.rank() + i * Warp::warp_size;
      const entry own = position < length ? shared_->list[position] : entry{removed, 0};
      scores_[i] = own.score;
      list_ids_[i] = own.id;
    }
    is_list_ = true;
    length_ = length;
  }

  /// The entry of a list at this thread's rank.
  [[nodiscard]] LLMKIT_DETAIL_INLINE entry own_entry() const { return {scores_[0], list_ids_[0]}; }

  LLMKIT_DETAIL_INLINE void refuse() {
    transform([](float /*score*/, int /*id*/) { return removed; });
    is_refused_ = true;
  }

 private:
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_spread(Visit visit) const {
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < (is_serial ? width_ : each); ++i) visit(i, warp_.rank() + i * Warp::warp_size);
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_slot(Visit visit) const {
    if (is_list_) [[likely]] {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < (is_serial ? length_ : list_each); ++i) visit(i, list_ids_[i]);
    } else {
      for_each_spread(visit);
    }
  }

  Warp warp_;
  Storage* shared_;
  int width_;
  int index_;
  float scores_[each];
  int list_ids_[list_each] = {};
  int length_ = 0;
  bool is_list_ = false;
  bool has_chosen_ = false;
  bool is_refused_ = false;
};

/// Collective. Has each thread write its entries into one array, and calls `visit(entry, rank)` for each of them.
/// `counted` is for those that `take(score, id)` passes, and `order_of(score, id)` is what they rank by.
template <class Row, class Take, class OrderOf, class Visit>
LLMKIT_DETAIL_INLINE void rank_entries(const Row& row, counted_off counted, Take take, OrderOf order_of, Visit visit) {
  const auto& warp = row.warp();
  entry* gathered = row.shared().gathered;
  warp.sync();
  entry* next = gathered + counted.before;
  row.for_each([&](float score, int id) {
    if (take(score, id)) *next++ = {order_of(score, id), id};
  });
  for (int i = warp.rank(); i < rank_batch; i += warp.size()) gathered[counted.total + i] = {removed, 0};
  warp.sync();
  LLMKIT_DETAIL_NO_UNROLL
  for (int i = warp.rank(); i < counted.total; i += warp.size()) {
    const entry own = gathered[i];
    int rank = 0;
    int first = 0;
    LLMKIT_DETAIL_NO_UNROLL
    do {
      LLMKIT_DETAIL_UNROLL
      for (int j = 0; j < rank_batch; ++j) rank += entry(gathered[first + j]).is_ahead_of(own) ? 1 : 0;
      first += rank_batch;
    } while (first < counted.total);
    visit(own, rank);
  }
}

}  // namespace llmkit::detail
