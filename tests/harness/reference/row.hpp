// What a chain should leave of a row, worked out by sorting, in double.
//
// The library works in float, so the last bits may decide whether an entry at the edge of a cut stays. The reference
// therefore makes every cut twice, once leaning each way: the library must keep the entries that are `sure`, and none
// that is not listed. For most rows all listed entries are sure.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace llmkit_test::reference {

/// No rounding to float changes a number by a larger share than this.
inline constexpr double ulp = 0x1p-23;

/// Thresholds on probabilities give way by this share.
inline constexpr double slack = 1e-6;

/// A number, and how far the library's may be from it.
struct estimate {
  double value = 0;
  double error = 0;

  /// A little wider than asked: rounding would otherwise move the near end of a range such as -600 to 1e31.
  static estimate between(double low, double high) { return {(low + high) / 2, (high - low) / 2 * (1 + 0x1p-48)}; }
  [[nodiscard]] double leaning(int lean) const { return value + lean * error; }
  [[nodiscard]] bool admits(double other) const {
    if (other < -FLT_MAX && leaning(-1) < -FLT_MAX) return true;  // a float can only say -inf for that
    return !(other < leaning(-1) || other > leaning(+1)) && other == other;
  }
};

struct entry {
  int id = 0;
  float score = 0;
  double error = 0;       ///< How far the library's score may be from this one.
  bool sure = true;       ///< Whether it is live however the library rounds.
  std::uint64_t kin = 0;  ///< Shared by entries that were equal and were treated alike: the library ties them too.
};

/// The score by which a `choose_by` ranked an entry.
struct choice_key {
  estimate score = {};
  std::uint64_t kin = 0;
};

struct row_setting {
  int index = 0;                   ///< The row's number in its batch.
  double coin = 0;                 ///< For XTC.
  bool fast_math = false;          ///< Subnormal scores are zero.
  bool keeps_merged_order = true;  ///< Whether scores that a map rounds to one must keep their earlier order.
};

/// The fields of a stage's state after `token` is drawn. It is empty if the stage is off.
using lesson = std::function<std::vector<estimate>(int token)>;

/// Wherever a function takes a `lean`, -1 asks for the least that the library may find, and +1 for the most.
class row {
 public:
  row(const std::vector<float>& scores, row_setting setting);

  [[nodiscard]] int index() const { return setting_.index; }
  [[nodiscard]] double coin() const { return setting_.coin; }
  [[nodiscard]] bool fast_math() const { return setting_.fast_math; }
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] bool saw_nan() const { return saw_nan_; }

  /// The entries that are possibly live, in rank order.
  [[nodiscard]] const std::vector<entry>& entries() const { return entries_; }
  [[nodiscard]] std::size_t surely() const;
  [[nodiscard]] std::size_t possibly() const { return entries_.size(); }
  [[nodiscard]] bool is_dead() const { return entries_.empty(); }

  /// False once rounding may have sent the row any way. Nothing is known after that.
  [[nodiscard]] bool is_known() const { return is_known_; }
  void give_up() { is_known_ = false; }

  // Statistics of a row that is not dead; in statistics.cpp. A depth is a distance below `best()`.

  [[nodiscard]] double best() const { return entries_.at(0).score; }
  [[nodiscard]] double depth_of_best(int lean) const;
  /// `sum(exp(score - best))`.
  [[nodiscard]] double mass() const;
  [[nodiscard]] double log_mass(int lean) const;
  [[nodiscard]] estimate logprob(int id) const;
  [[nodiscard]] estimate entropy() const;
  /// Weighted by probability. An entry this deep is exactly as surprising as the entropy.
  [[nodiscard]] estimate typical_depth() const;
  [[nodiscard]] estimate mean() const;
  [[nodiscard]] estimate deviation() const;
  [[nodiscard]] estimate sum() const;

  // Maps; in row.cpp.

  /// The library's result is within `ulps` of the function's, and a further `error`.
  void map_in_order(double ulps, const std::function<double(double score)>& function, double error = 0);
  void map_and_sort(const std::function<estimate(double score, int id)>& function);
  void remove_if(const std::function<bool(int id)>& is_removed);

  // Cuts; in cuts.cpp.

  void keep_first(int count);
  void keep_mass(double share, bool drop_crossing, int min_keep);
  void keep_typical_mass(double share, int min_keep);
  void keep_within(const std::function<double(int lean)>& depth, int min_keep);
  void keep_last_within(const std::function<double(int lean)>& depth, const std::function<bool(int id)>& is_spared);

  // Choosing; in choosing.cpp.

  void keep_groups(int groups, int keep, int best, bool zero_rejected);
  void start_choice();
  void end_choice();

  /// By id, from the last `choose_by`. It is empty if there was none.
  [[nodiscard]] const std::vector<choice_key>& choice_keys() const { return choice_keys_; }

  /// One for each stage with state, in the chain's order.
  std::vector<lesson> lessons;

 private:
  /// `exp(score - best)`. The least is 0 for an entry that may not be there.
  [[nodiscard]] double mass_of(const entry& each, int lean) const;

  /// The share by which the library's sum of this row's masses may be off, apart from errors in the scores.
  [[nodiscard]] double mass_error() const;

  /// How many of `order` a cut by mass keeps.
  [[nodiscard]] std::size_t mass_edge(const std::vector<entry>& order, double share, bool drop_crossing,
                                      int lean) const;
  [[nodiscard]] std::size_t depth_edge(double depth, int lean) const;

  /// For each place in rank order, whether the library has the same entries before it.
  [[nodiscard]] std::vector<bool> firm_edges() const;

  void map(double ulps, const std::function<estimate(double score, int id)>& function);
  void sort();

  std::vector<entry> entries_;
  std::vector<entry> before_choice_;
  std::vector<choice_key> choice_keys_;
  row_setting setting_;
  int width_;
  bool saw_nan_ = false;
  bool is_known_ = true;
  bool order_is_exact_;
  bool has_merged_ = false;
};

}  // namespace llmkit_test::reference
