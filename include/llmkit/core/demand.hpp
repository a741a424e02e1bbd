// What a chain may ask of the engine's memory, as far as the host can tell.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <llmkit/core/chain.hpp>

namespace llmkit::detail {

/// For one row.
struct demand {
  std::int64_t touches = 0;  ///< The most ids that all stages touch together.
  std::int64_t repeats = 0;  ///< The longest list of tokens whose runs are measured.
  bool masks = false;
  bool chooses = false;           ///< Whether scores are set aside.
  bool moments = false;           ///< Whether a stage reads more of the row than its best score and its sum.
  bool exceeds_counting = false;  ///< Whether `select` cannot run it by counting alone.
  int count = 0;                  ///< The largest that a stage is known to keep.

  void add(const demand& other) {
    touches += other.touches;
    repeats = std::max(repeats, other.repeats);
    masks = masks || other.masks;
    chooses = chooses || other.chooses;
    moments = moments || other.moments;
    exceeds_counting = exceeds_counting || other.exceeds_counting;
    count = std::max(count, other.count);
  }
};

/// A stage such as top-k. `known_count` is its count if the host can read that, or else 0.
template <class Stage>
concept has_count = requires(const Stage& stage) { stage.known_count(); };

template <class Bound>
inline constexpr bool reads_moments = (rule<Bound> || filter_rule<Bound> || group_rule<Bound> || adapts<Bound>) &&
                                      has(needs_of<Bound>, stats::entropy | stats::count | stats::spread);

/// Adds up the stages of one chain. Several often read one history, which counts once.
class demand_counter {
 public:
  template <class Stage>
  void operator()([[maybe_unused]] const Stage& stage) {
    if constexpr (is_chain<Stage>) {
      total_.add(link_traits<Stage>::hidden_demand(stage));
    } else {
      demand own{.masks = masks<bound_t<Stage>>,
                 .chooses = is_choice_edge<Stage>,
                 .moments = reads_moments<bound_t<Stage>>,
                 .exceeds_counting = !keeps_prefix<bound_t<Stage>>};
      if constexpr (has_count<Stage>) own.count = stage.known_count();
      if constexpr (touches<Stage>) {
        const auto limit = stage.max_touches();
        own.touches = not_yet_counted(limit);
        if constexpr (std::same_as<source_t<Stage>, repeats>) own.repeats = size_of(limit);
      }
      total_.add(own);
    }
  }

  [[nodiscard]] demand total() const { return total_; }

 private:
  static std::int64_t size_of(const id_list& ids) { return ids.width(); }
  static std::int64_t size_of(const some_of& part) { return std::min(size_of(part.ids), part.most); }
  static std::int64_t size_of(std::integral auto count) { return std::max(input_array::saturate(count), 0); }

  static std::int64_t not_yet_counted(std::integral auto count) { return size_of(count); }
  std::int64_t not_yet_counted(const id_list& ids) { return not_yet_counted(some_of{ids}); }

  std::int64_t not_yet_counted(const some_of& part) {
    const auto end = seen_.begin() + seen_count_;
    const auto left = std::find_if(seen_.begin(), end, [&](const some_of& seen) { return seen.ids == part.ids; });
    if (left == end) seen_[static_cast<std::size_t>(seen_count_++)] = {part.ids, size_of(part.ids)};
    const std::int64_t added = std::min(left->most, part.most);
    left->most -= added;
    return added;
  }

  demand total_;
  std::array<some_of, max_stages> seen_;  ///< Each list, and how many of its entries no stage has claimed.
  int seen_count_ = 0;
};

template <class Chain>
demand demand_of(const Chain& chain) {
  check_length(chain);
  demand_counter counter;
  link_traits<Chain>::for_each(chain, counter);
  return counter.total();
}

}  // namespace llmkit::detail
