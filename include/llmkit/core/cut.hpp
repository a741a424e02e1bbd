// What a rule asks the engine to keep.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>
#include <llmkit/core/limits.hpp>

namespace llmkit {

/// What becomes of the entry with which the kept mass reaches its target.
enum class crossing : std::uint16_t {
  keep,  ///< It stays, as in llama.cpp, vLLM, FlashInfer and Transformers.
  drop,  ///< It goes unless the mass with it is still within the target, as in ExLlamaV3 1.4.
};

/// Splits a row into equal runs of ids, and chooses among them.
struct group_choice {
  int groups = 1;
  int keep = 1;                ///< How many groups stay: the best, and the lower of two as good.
  int best = 2;                ///< A group's score is the sum of this many of its best live entries, or of all it has.
  bool zero_rejected = false;  ///< Whether the other groups' live entries get the score 0, and are not removed.
};

namespace detail {

LLMKIT_HOST_DEVICE constexpr bool is_within_limits(const group_choice& asked) {
  return asked.keep >= 1 && asked.keep <= asked.groups && asked.groups <= max_groups && asked.best >= 1 &&
         asked.best <= max_groups;
}

/// Thresholds on probabilities give way by this share, so that rounding cannot decide an exact hit.
inline constexpr double slack = 1e-6;

/// With `crossing` it fills a word: nvcc would load a constant request that has padding from global memory.
enum class cut_kind : std::uint16_t { all, first, mass, at_least, within };

struct cut_request {
  cut_kind kind = cut_kind::all;
  crossing crossing_entry = crossing::keep;
  int count = 1;  ///< The entries that stay whatever `value` says; for `first`, all that stay.
  float value = 0;

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_threshold() const {
    return kind == cut_kind::at_least || kind == cut_kind::within;
  }

  /// For the two kinds of threshold. A difference loses no precision beside a large best score; a sum would.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool admits(float score, float best) const {
    return kind == cut_kind::within ? best - score <= value : score >= value;
  }
};

struct cut_access;

}  // namespace detail

/// Keeps a prefix of the row in rank order, and at least the best entry.
class row_cut {
 public:
  /// This cut, made to keep at least the first `count` entries.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr row_cut min_keep(int count) const {
    row_cut wider = *this;
    if (count > request_.count) wider.request_.count = count;
    return wider;
  }

 private:
  friend struct detail::cut_access;

  detail::cut_request request_;
};

/// Keeps the entries nearest to some score. It may remove the best one.
class band_cut {
 public:
  /// This cut, made to keep at least the `count` nearest entries.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr band_cut min_keep(int count) const {
    band_cut wider = *this;
    wider.prefix_ = prefix_.min_keep(count);
    return wider;
  }

 private:
  friend struct detail::cut_access;

  row_cut prefix_;
  float depth_ = 0;
};

/// Removes the best entries.
class head_cut {
  friend struct detail::cut_access;

  float distance_ = -1;
};

/// Keeps whole groups. It may remove the best entry.
class group_cut {
  friend struct detail::cut_access;

  group_choice choice_;
};

struct detail::cut_access {
  LLMKIT_HOST_DEVICE static constexpr group_cut groups(group_choice choice) {
    group_cut cut;
    cut.choice_ = choice;
    return cut;
  }

  LLMKIT_HOST_DEVICE static constexpr group_choice unwrap(group_cut cut) { return cut.choice_; }

  LLMKIT_HOST_DEVICE static constexpr band_cut band(row_cut prefix, float depth) {
    band_cut cut;
    cut.prefix_ = prefix;
    cut.depth_ = depth;
    return cut;
  }

  LLMKIT_HOST_DEVICE static constexpr head_cut head(float distance) {
    head_cut cut;
    cut.distance_ = distance;
    return cut;
  }

  LLMKIT_HOST_DEVICE static constexpr cut_request unwrap(band_cut cut) { return cut.prefix_.request_; }
  LLMKIT_HOST_DEVICE static constexpr float depth(band_cut cut) { return cut.depth_; }
  LLMKIT_HOST_DEVICE static constexpr float depth(head_cut cut) { return cut.distance_; }

  LLMKIT_HOST_DEVICE static constexpr row_cut wrap(cut_request request) {
    row_cut cut;
    cut.request_ = request;
    return cut;
  }

  LLMKIT_HOST_DEVICE static constexpr cut_request unwrap(row_cut cut) { return cut.request_; }
};

/// Leaves the row as it is.
LLMKIT_HOST_DEVICE constexpr row_cut keep_all() { return {}; }

/// Keeps the first `count` entries in rank order.
LLMKIT_HOST_DEVICE constexpr row_cut keep_first(int count) {
  return detail::cut_access::wrap({.kind = detail::cut_kind::first}).min_keep(count);
}

/// Keeps entries in rank order until their probabilities reach `mass`. A mass of 1 or more, or NaN, keeps all.
LLMKIT_HOST_DEVICE constexpr row_cut keep_mass(float mass, crossing entry = crossing::keep) {
  if (!(mass < 1)) return keep_all();
  return detail::cut_access::wrap(
      {.kind = detail::cut_kind::mass, .crossing_entry = entry, .value = mass > 0 ? mass : 0});
}

/// Keeps the scores from `score` up. NaN keeps all.
LLMKIT_HOST_DEVICE constexpr row_cut keep_at_least(float score) {
  if (score != score) return keep_all();  // NOLINT(misc-redundant-expression): a NaN test that is constexpr
  return detail::cut_access::wrap({.kind = detail::cut_kind::at_least, .value = score});
}

/// Keeps the scores that are at most `distance` below the best. NaN keeps all.
LLMKIT_HOST_DEVICE constexpr row_cut keep_within(float distance) {
  if (distance != distance) return keep_all();  // NOLINT(misc-redundant-expression): a NaN test that is constexpr
  return detail::cut_access::wrap({.kind = detail::cut_kind::within, .value = distance});
}

/// Keeps entries until their probabilities reach `mass`, starting with those nearest to the score that lies `depth`
/// below the best; of two as near, the lower id. A mass of 1 or more, or a NaN, keeps all.
LLMKIT_HOST_DEVICE constexpr band_cut keep_mass_around(float depth, float mass) {
  return detail::cut_access::band(depth == depth ? keep_mass(mass) : keep_all(),
                                  depth);  // NOLINT(misc-redundant-expression)
}

/// Of the entries at most `distance` below the best, keeps only the last in rank order. All others stay. Entries for
/// which the stage's `spares` is true take no part, and stay too.
LLMKIT_HOST_DEVICE constexpr head_cut keep_last_within(float distance) { return detail::cut_access::head(distance); }

/// Keeps the best groups. A choice that does not fit the row makes it `refused`; `checker::require` finds that early.
LLMKIT_HOST_DEVICE constexpr group_cut keep_groups(group_choice choice) { return detail::cut_access::groups(choice); }

}  // namespace llmkit
