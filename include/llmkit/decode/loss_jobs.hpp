// The two kernels of perplexity: one scores each row's label, and the next adds up the losses.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/score_sources.hpp>
#include <llmkit/core/slot_table.hpp>
#include <llmkit/decode/perplexity_sum.hpp>
#include <llmkit/kernels/score_tokens.hpp>
#include <llmkit/runtime/scratch_layouts.hpp>

namespace llmkit::detail {

/// Integers of any size, of which only being 0 matters. Left out, none is.
class attention_flags {
 public:
  attention_flags() = default;

  template <class T>
  explicit attention_flags(const matrix<const T>& mask)
      : bytes_{reinterpret_cast<const std::uint8_t*>(mask.first), mask.stride * int{sizeof(T)}, mask.count,
               mask.width * int{sizeof(T)}},
        element_bytes_(sizeof(T)) {}

  [[nodiscard]] region memory() const {
    if (element_bytes_ == 0) return region{.width = 0};
    return {bytes_.first, element_bytes_, bytes_.count, bytes_.width / element_bytes_, bytes_.stride / element_bytes_};
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_padding(int sequence, int position) const {
    if (element_bytes_ == 0) return false;
    const std::uint8_t* element = bytes_.row(sequence) + std::ptrdiff_t{position} * element_bytes_;
    std::uint32_t bits = 0;
    for (int i = 0; i < element_bytes_; ++i) bits |= element[i];
    return bits == 0;
  }

 private:
  matrix<const std::uint8_t> bytes_;
  int element_bytes_ = 0;
};

/// `score_tokens`, on only the rows that predict a label.
struct loss_job {
  rng noise;
  score_job scoring;  ///< For log-probabilities alone. It gets its token from `prepare`.
  slot_table labels;
  attention_flags attention;
  int rows_each = 1;
  label_kind* kinds = nullptr;

  [[nodiscard]] LLMKIT_DETAIL_INLINE static bool reads_total() { return true; }

  template <class Team, class T>
  [[nodiscard]] LLMKIT_DETAIL_INLINE window window_of(const Team& /*team*/, const batch<T>& input, int row) const {
    const std::int64_t label = label_of(row);
    return {0, label >= 0 && label < input.scores.width ? input.scores.width : 0};
  }

  template <class Team, class T>
  LLMKIT_DETAIL_INLINE void skip(const Team& team, const batch<T>& /*input*/, int row) const {
    if (team.thread_rank() == 0)
      kinds[row] = label_of(row) == ignored_label ? label_kind::ignored : label_kind::outside_row;
  }

  LLMKIT_DETAIL_INLINE void prepare(row_storage& shared, int row) const {
    shared.given_id = static_cast<int>(label_of(row));
  }

  template <class Row>
  LLMKIT_DETAIL_INLINE void finish(Row& row, row_status status) const {
    scoring.finish(row, status);
    if (row.team.thread_rank() != 0) return;
    kinds[row.steps.row()] = label_kind::predicted;
    // The engine leaves out a NaN, but a figure for a broken model must not look sound.
    if (has(status, row_status::saw_nan)) scoring.scorer.out.logprobs.write(row.steps.row(), NAN);
  }

 private:
  [[nodiscard]] LLMKIT_DETAIL_INLINE std::int64_t label_of(int row) const {
    const int sequence = row / rows_each;
    const int next = row - sequence * rows_each + 1;
    if (next == labels.k) return ignored_label;
    const std::int64_t label = labels(sequence, next);
    const bool is_from_padding = attention.is_padding(sequence, next - 1);
    return attention.is_padding(sequence, next) || is_from_padding ? ignored_label : label;
  }
};

/// One block. Row `r` goes into strand `r % strands`, and the strands are joined in one order on every place.
struct loss_sum_work {
  static constexpr int bundle = 16;
  static constexpr int strands = bundle * bundle;
  static constexpr int max_threads = strands;
  static constexpr std::size_t block_bytes = (strands + bundle) * sizeof(double);

  const float* logprobs = nullptr;
  const label_kind* kinds = nullptr;
  int rows = 0;
  perplexity_sum* sum = nullptr;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int /*block*/, std::byte* memory) const {
    wait_for_previous_kernel();
    auto* of_strand = reinterpret_cast<double*>(memory);
    double* of_bundle = of_strand + strands;
    int predicted = 0;
    int outside = 0;
    for_each_index(team, strands, [&](int strand) {
      double loss = 0;
      for (std::int64_t row = strand; row < rows; row += strands) {
        outside += kinds[row] == label_kind::outside_row ? 1 : 0;
        if (kinds[row] != label_kind::predicted) continue;
        ++predicted;
        loss -= logprobs[row];
      }
      of_strand[strand] = loss;
    });
    predicted = team.total(predicted);
    for_each_index(team, bundle, [&](int i) { of_bundle[i] = sum_of_bundle(of_strand + std::ptrdiff_t{i} * bundle); });
    outside = team.total(outside);
    if (team.thread_rank() != 0) return;
    sum->loss += sum_of_bundle(of_bundle);
    sum->tokens += predicted;
    sum->bad_labels += outside;
  }

 private:
  LLMKIT_DETAIL_INLINE static double sum_of_bundle(const double* first) {
    double total = 0;
    for (int i = 0; i < bundle; ++i) total += first[i];
    return total;
  }
};

}  // namespace llmkit::detail
