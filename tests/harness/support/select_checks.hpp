// Calls of `select`, and the checks that hold for every one.
#pragma once

#include <optional>
#include <ostream>
#include <vector>

#include "support/index_checks.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

struct select_case {
  test_case batch;
  ids starts = {};  ///< With `lengths`, one for each row or none.
  ids lengths = {};
  std::optional<lk::pool> pool = {};  ///< The scores must add up exactly.
  bool may_reorder = false;           ///< Whether the chain may rank entries otherwise than the input does.

  [[nodiscard]] int rows() const { return pool ? 1 : batch.count(); }
  [[nodiscard]] int width() const { return static_cast<int>(batch.rows.at(0).size()); }

  /// The batch that the chain runs on. Its rows may differ in width.
  [[nodiscard]] test_case seen() const;

  friend std::ostream& operator<<(std::ostream& out, const select_case& self);
};

any_source source_of(const select_case& call, arena& memory);

void select(stored_case& stored, const select_case& call, const lk::index_outputs& out);

/// Each row's whole list with its scores, by id or by rank.
std::vector<whole_list> whole_lists(stored_case& stored, const select_case& call, bool by_rank = false);
std::vector<whole_list> whole_lists(backend& on, const select_case& call, bool by_rank = false);

/// Checks the whole lists against the reference, and so many random choices of outputs against those lists.
/// Returns the lists by rank.
std::vector<whole_list> check_selection(backend& on, const select_case& call, dice& random, int choices = 2);

}  // namespace llmkit_test
