// Every output of sparse indexing in a backend's memory, and what each must hold given a row's whole list.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "backend/arena.hpp"
#include "support/dice.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

using ids = std::vector<std::int64_t>;

/// Which outputs a call gets. A capacity of -1 leaves that output out.
struct output_choice {
  int capacity = -1;
  bool has_ids = true;
  bool has_pairs = false;
  bool has_scores = false;
  int complement = -1;
  int mask_words = -1;
  bool by_rank = false;
  bool wide = false;            ///< Whether ids and counts have 64 bits.
  int gap = 0;                  ///< Between the rows of each table.
  int page_size = 0;            ///< 0 for no pages.
  std::vector<ids> pages = {};  ///< A row of the table for each row.

  [[nodiscard]] bool has_list() const { return capacity >= 0 && (has_ids || has_pairs); }

  friend std::ostream& operator<<(std::ostream& out, const output_choice& self);
};

/// For rows of `width` whose lists are about `length` long. Scores and order by rank come only with `is_scored`.
output_choice random_outputs(dice& random, int rows, int width, int length, bool is_scored);

/// All that is known of one row.
struct whole_list {
  ids listed = {};
  std::vector<float> scores = {};
  int width = 0;  ///< Of the row or its window; 0 for a row that is skipped.
  lk::row_status status = lk::row_status::ok;

  bool operator==(const whole_list&) const = default;
};

/// For a row that is no padding, and has no scores.
whole_list list_of(ids listed, int width);

class stored_indices {
 public:
  stored_indices(arena& memory, int rows, const output_choice& choice);

  [[nodiscard]] const lk::index_outputs& outputs() const { return outputs_; }

  /// Describes the first entry of any output that does not follow from `lists`, or returns "". Lists with scores are in
  /// rank order.
  [[nodiscard]] std::string fault(const std::vector<whole_list>& lists) const;

  /// For a choice with ids and scores, whose capacity cuts nothing. It leaves the widths 0.
  [[nodiscard]] std::vector<whole_list> read() const;

 private:
  arena* memory_;
  int rows_;
  output_choice choice_;
  stored_ids ids_;
  stored_ids pairs_;
  stored_ids complement_;
  stored_ids mask_;
  stored_ids counts_;
  stored_ids complement_counts_;
  std::span<float> scores_;
  std::span<lk::row_status> status_;
  lk::index_outputs outputs_;
};

}  // namespace llmkit_test
