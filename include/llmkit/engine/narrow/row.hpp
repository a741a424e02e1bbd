// A row that fits one warp's registers.
//
// It starts *spread*: the lanes take turns at *quads* of four adjacent ids. The first cut to 32 entries or fewer makes
// of it a *list*, with an entry for each lane, in rank order at that time. The one thread of a CPU holds all of either.
//
// A warp runs its code once, so each jump over rare work would miss the instruction cache. It therefore first tries
// the fast path, whose code has no such work, and starts again on the full path if some turned out to be needed.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cuda/std/bit>
#include <llmkit/core/list.hpp>
#include <llmkit/engine/common/tile_load.hpp>
#include <type_traits>

namespace llmkit::detail {

inline constexpr int max_narrow_width = 2048;

/// The full path of a wider row keeps it in local memory, and so compiles in a fraction of the time.
inline constexpr int max_unrolled_width = 1024;

inline constexpr int quad_width = 4;
inline constexpr int list_capacity = 32;

/// The least of the capacities that are compiled.
LLMKIT_HOST_DEVICE constexpr int narrow_capacity_for(int width) {
  int capacity = quad_width * list_capacity;
  while (capacity < width) capacity *= 2;
  return capacity;
}

template <class T>
LLMKIT_DETAIL_INLINE bool is_quad_aligned(const T* scores) {
  return reinterpret_cast<std::uintptr_t>(scores) % (quad_width * sizeof(T)) == 0;
}

/// Reads four scores at an address that is aligned to all of them; unless they lie past the row, and so are removed.
template <address_space Space, class T>
LLMKIT_DETAIL_INLINE void load_quad(const T* from, bool exists, float* scores) {
  constexpr int per_word = 4 / static_cast<int>(sizeof(T));
  std::uint32_t words[quad_width / per_word];
  for (std::uint32_t& word : words) word = per_word == 1 ? removed_bits<T> : removed_bits<T> * 0x10001u;
  if (exists) load_words<Space>(from, words);
  LLMKIT_DETAIL_UNROLL
  for (int i = 0; i < quad_width; ++i) scores[i] = widen<T>(words[i / per_word] >> (i % per_word * 16));
}

struct alignas(8) entry {
  float score;
  int id;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_ahead_of(entry other) const {
    return (score > other.score) | ((score == other.score) & (id < other.id));
  }
};

struct alignas(8) score_pair {
  float first;
  float second;
};

/// Entries are ranked against this many at a time.
inline constexpr int rank_batch = 4;

/// The most entries that are ranked to make a list, which costs the square of their number.
inline constexpr int max_contenders = 2 * list_capacity;

template <int Capacity, bool HasTallies>
struct narrow_storage {
  static constexpr int capacity = Capacity;

  struct alignas(16) with_copy {
    float of_id[Capacity];
    union {
      float of_group[Capacity];
      entry contenders[max_contenders + rank_batch];
    };
  };

  alignas(16) float aside[Capacity];  ///< For `choose_by`, by id.
  entry list[list_capacity];

  // One algorithm at a time uses these, and starts with a sync.
  union {
    with_copy copy;
    score_pair of_quad[Capacity / quad_width];
    bool is_used[Capacity];
    alignas(16) entry gathered[Capacity + rank_batch];
    std::uint32_t tallies[HasTallies ? 3 : 1][Capacity];
  };
};

/// What a row keeps when it turns into a list.
template <class Warp, class Storage, bool IsFastPath, bool IsFull = false>
class narrow_context {
 public:
  using warp_type = Warp;
  using storage_type = Storage;

  static constexpr bool is_fast_path = IsFastPath;
  static constexpr bool is_full = IsFull;  ///< Whether the row is aligned, and as wide as the storage.
  static constexpr bool is_serial = Warp::warp_size == 1;

  LLMKIT_DETAIL_INLINE narrow_context(const Warp& warp, Storage& shared, int width, int index)
      : warp_(warp), shared_(&shared), width_(width), index_(index) {}

  [[nodiscard]] LLMKIT_DETAIL_INLINE const Warp& warp() const { return warp_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE Storage& shared() const { return *shared_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int width() const { return IsFull ? Storage::capacity : width_; }
  [[nodiscard]] LLMKIT_DETAIL_INLINE int index() const { return index_; }

  bool has_chosen = false;  ///< Whether a `choose_by` has ended, so that its keys are aside.
  bool is_refused = false;
  bool has_died = false;       ///< Whether this is a second run, without the stages that give way.
  bool is_unfinished = false;  ///< Whether work was left out, so that the scores mean nothing.

 private:
  Warp warp_;
  Storage* shared_;
  int width_;
  int index_;
};

template <class Context, bool IsList = false>
class narrow_row : public Context {
  static constexpr int lanes = Context::warp_type::warp_size;

 public:
  using list_type = narrow_row<Context, true>;
  using Context::is_serial;
  using Context::shared;
  using Context::warp;
  using Context::width;

  static constexpr bool is_list = IsList;

  /// The most entries that a thread holds.
  static constexpr int each = (IsList ? list_capacity : Context::storage_type::capacity) / lanes;

  /// A spread row. It only starts the loads: `make_clean` comes next.
  template <class T>
  LLMKIT_DETAIL_INLINE narrow_row(const Context& where, const T* input) : Context(where), length_(where.width()) {
    constexpr address_space space = Context::warp_type::input;
    const T* own = opaque(input + spread_id(0));
    const int left = width() - spread_id(0);
    if constexpr (Context::is_fast_path) {
      if (Context::is_full || (is_quad_aligned(input) && width() % quad_width == 0)) [[likely]] {
        LLMKIT_DETAIL_UNROLL
        for (int i = 0; i < each; i += quad_width) {
          load_quad<space>(own + offset_of(i), Context::is_full || offset_of(i) < left, scores_ + i);
        }
        return;
      }
    }
    for_each_held([&](int i, int /*id*/) {
      const bool exists = offset_of(i) < left;
      scores_[i] = widen<T>(exists ? load_bits<space>(own + offset_of(i)) : removed_bits<T>);
    });
  }

  /// The id of a spread row's `i`-th entry in this thread.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int spread_id(int i) const {
    return warp().thread_rank() * quad_width + offset_of(i);
  }

  /// Calls `visit(scores, quad)` for each of this thread's quads of a spread row.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_quad(Visit visit) const {
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < each; i += quad_width) visit(scores_ + i, warp().thread_rank() + i / quad_width * lanes);
  }

  /// A list of the first `length` entries of the storage's.
  LLMKIT_DETAIL_INLINE narrow_row(const Context& where, int length) : Context(where), length_(length) {
    LLMKIT_DETAIL_UNROLL
    for (int i = 0; i < each; ++i) {
      const int position = warp().thread_rank() + i * lanes;
      const entry own = position < length ? shared().list[position] : entry{removed, 0};
      scores_[i] = own.score;
      ids_[i] = own.id;
    }
  }

  /// No more entries than this are live.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int length() const { return length_; }

  /// `id`, or the last if it lies past the row.
  [[nodiscard]] LLMKIT_DETAIL_INLINE int id_in_row(int id) const {
    return is_serial || IsList || Context::is_full ? id : smaller(id, width() - 1);
  }

  /// The entry of a list at this thread's rank.
  [[nodiscard]] LLMKIT_DETAIL_INLINE entry own_entry() const { return {scores_[0], ids_[0]}; }

  /// Collective. Returns whether a score was NaN; a fast-path row is unfinished instead.
  LLMKIT_DETAIL_INLINE bool make_clean() {
    const auto as_it_is = [](float score, int /*id*/) { return score; };
    const bool saw_nan = transform_capped(as_it_is, [](float /*score*/) { return FLT_MAX; });
    return !Context::is_fast_path && warp().any(saw_nan);
  }

  /// Calls `visit(score, id)` for this thread's entries. Removed ones take part, and their ids may lie past the row.
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each(Visit visit) const {
    for_each_held([&](int i, int id) { visit(scores_[i], id); });
  }

  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_live(Visit visit) const {
    for_each([&](float score, int id) {
      if (score != removed) visit(score, id);
    });
  }

  /// `score = change(score, id)` for this thread's entries. The results must be clean, and removed entries stay so.
  template <class Change>
  LLMKIT_DETAIL_INLINE void transform(Change change) {
    for_each_held([&](int i, int id) { scores_[i] = change(scores_[i], id); });
  }

  /// `transform` for a `change` that may give anything. NaN is removed, and no result exceeds `ceiling_of(score)`.
  /// Returns whether this thread met NaN. To look for it takes half as long as to remove it, so a fast-path row only
  /// looks.
  template <class Change, class CeilingOf>
  LLMKIT_DETAIL_INLINE bool transform_capped(Change change, CeilingOf ceiling_of) {
    bool saw_nan = false;
    float previous = 0;
    for_each_held([&](int i, int id) {
      const float changed = change(scores_[i], id);
      if (is_serial || i % 2 == 1 || each == 1) saw_nan |= is_either_nan(previous, changed);
      previous = changed;
      scores_[i] = min_of_numbers(Context::is_fast_path ? changed : number_or_removed(changed), ceiling_of(scores_[i]));
    });
    this->is_unfinished |= Context::is_fast_path & saw_nan;
    return saw_nan;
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

  /// Bit `i % 32` of word `i / 32` says whether a lane's `i`-th score reaches `bound`.
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::uint32_t own_bits_from(float bound, int word) const {
    constexpr int count = smaller(each, 32);
    std::uint32_t bits = 0;
    const float lowest = bound == 0 ? -0.0f : bound;  // so that no zero gives a negative difference
    LLMKIT_DETAIL_UNROLL
    for (int i = count - 1; i >= 0; --i)
      bits = bits << 1 | cuda::std::bit_cast<std::uint32_t>(scores_[32 * word + i] - lowest) >> 31;
    return ~bits & ~0u >> (32 - count);
  }

  /// The best of every `Parts`-th entry of this thread.
  template <int Parts>
  LLMKIT_DETAIL_INLINE void best_of_parts(float (&best)[Parts]) const {
    LLMKIT_DETAIL_UNROLL
    for (float& of_part : best) of_part = removed;
    for_each_held([&](int i, int /*id*/) {
      best[i % Parts] = i < Parts ? scores_[i] : max_of_numbers(best[i % Parts], scores_[i]);
    });
  }

  /// Collective. `removed` if the row is dead.
  [[nodiscard]] LLMKIT_DETAIL_INLINE float best() const {
    float own[1];
    best_of_parts(own);
    return score_at_ordinal(warp().max_word(ordinal_of(own[0])));
  }

  /// Collective. The sum of `term(score)`, for removed entries too, in a fixed tree.
  template <class Term>
  [[nodiscard]] LLMKIT_DETAIL_INLINE float sum_of(Term term) const {
    std::conditional_t<is_serial, double, float> own = 0;
    for_each_held([&](int i, int /*id*/) { own = i == 0 ? term(scores_[i]) : own + term(scores_[i]); });
    const auto add = [](float a, float b) { return a + b; };
    return warp().template reduce_lanes<lanes>(static_cast<float>(own), add);
  }

  /// Collective. Copies every score of the row, removed ones too, to the storage, and returns the copy.
  LLMKIT_DETAIL_INLINE float* make_copy() const {  // NOLINT(modernize-use-nodiscard): the storage has it too
    float* of_id = shared().copy.of_id;
    warp().sync();
    if constexpr (IsList) {
      for (int id = warp().thread_rank(); id < width(); id += lanes) of_id[id] = removed;
      warp().sync();
    }
    write_by_id(of_id);
    warp().sync();
    return of_id;
  }

  LLMKIT_DETAIL_INLINE void start_choice() { write_by_id(shared().aside); }

  LLMKIT_DETAIL_INLINE void end_choice() {
    transform([&](float score, int id) {
      if (score == removed) return removed;
      const float before = shared().aside[id];
      shared().aside[id] = score;
      return before;
    });
    this->has_chosen = true;
  }

  LLMKIT_DETAIL_INLINE void refuse() {
    transform([](float /*score*/, int /*id*/) { return removed; });
    this->is_refused = true;
  }

 private:
  template <class Visit>
  LLMKIT_DETAIL_INLINE void for_each_held(Visit visit) const {
    if constexpr (is_serial || Context::is_fast_path || each * lanes <= max_unrolled_width) {
      LLMKIT_DETAIL_UNROLL
      for (int i = 0; i < (is_serial ? smaller(length_, each) : each); ++i) {
        visit(i, IsList ? ids_[IsList ? i : 0] : spread_id(i));
      }
    } else {
      LLMKIT_DETAIL_NO_UNROLL
      for (int i = 0; i < each; ++i) visit(i, spread_id(i));
    }
  }

  LLMKIT_DETAIL_INLINE static int offset_of(int i) {
    const auto at = static_cast<unsigned>(i);
    return static_cast<int>(at / quad_width * (quad_width * lanes) + at % quad_width);
  }

  /// The removed entries of a list have no id of their own.
  LLMKIT_DETAIL_INLINE void write_by_id(float* of_id) const {
    for_each([&](float score, int id) {
      if (!IsList || score != removed) of_id[id] = score;
    });
  }

  float scores_[each];
  int ids_[IsList ? each : 1] = {};
  int length_;
};

/// Runs `work()`, which routers seldom need. A fast-path row only notes that it was left out.
template <class Row, class Work>
LLMKIT_DETAIL_INLINE void on_full_path([[maybe_unused]] Row& row, [[maybe_unused]] Work work) {
  if constexpr (Row::is_fast_path) {
    row.is_unfinished = true;
  } else {
    work();
  }
}

}  // namespace llmkit::detail
