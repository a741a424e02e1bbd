// What a chain should leave of a row, worked out by sorting, in double.
//
// The library works in float, so the last bits may decide whether an entry at the edge of a cut stays. The reference
// therefore makes every cut twice, once leaning each way: the library must keep the first `surely()` entries, and none
// after the first `possibly()`. For most rows the two are the same.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace llmkit_test::reference {

/// No rounding to float changes a number by a larger share than this.
inline constexpr double ulp = 0x1p-23;

/// Thresholds on probabilities give way by this share.
inline constexpr double slack = 1e-6;

struct entry {
  int id = 0;
  float score = 0;
  double error = 0;  ///< How far the library's score may be from this one.
};

class row {
 public:
  /// `index` is the row's number in its batch. With `fast_math`, subnormal scores are zero.
  row(const std::vector<float>& scores, int index, bool fast_math);

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] bool fast_math() const { return fast_math_; }
  [[nodiscard]] bool saw_nan() const { return saw_nan_; }

  /// The entries that are possibly live, in rank order.
  [[nodiscard]] const std::vector<entry>& entries() const { return entries_; }
  [[nodiscard]] std::size_t surely() const { return surely_; }
  [[nodiscard]] std::size_t possibly() const { return entries_.size(); }

  /// False once an entry that was in doubt has been reordered or may have been removed. Nothing is known after that.
  [[nodiscard]] bool is_known() const { return is_known_; }

  [[nodiscard]] double best() const { return entries_.at(0).score; }
  [[nodiscard]] double largest_error() const;

  /// `sum(exp(score - best))` over the first `count` entries.
  [[nodiscard]] double mass(std::size_t count) const;

  /// The share by which the library's sum of this row's masses may be off, apart from errors in the scores.
  [[nodiscard]] double mass_error() const;

  /// Scores that `function` rounds to one keep their earlier order. The library's result is within `ulps` of it.
  void map_in_order(double ulps, const std::function<double(double score)>& function);
  void map_and_sort(double ulps, const std::function<double(double score, int id)>& function);

  void keep_first(int count);
  void keep_mass(double share, bool drop_crossing, int min_keep);

  /// `distance(count)` is how far below the best a score may lie if `count` entries are live, give or take `error`.
  void keep_within(const std::function<double(std::size_t count)>& distance, double error, int min_keep);

 private:
  /// `length(count, lean)` is how many of `count` live entries stay if rounding leans to fewer (-1) or to more (+1).
  void cut(int min_keep, const std::function<std::size_t(std::size_t count, int lean)>& length);

  void map(double ulps, const std::function<double(double score, int id)>& function);
  void sort();

  std::vector<entry> entries_;
  std::size_t surely_ = 0;
  int index_;
  int width_;
  bool fast_math_;
  bool saw_nan_ = false;
  bool is_known_ = true;
  bool order_is_exact_ = true;
};

}  // namespace llmkit_test::reference
