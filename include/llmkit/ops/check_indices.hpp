// Checks the outputs that all operations of sparse indexing share.
#pragma once

#include <cstdint>
#include <llmkit/kernels/indices/writer.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/compiled.hpp>
#include <string_view>

namespace llmkit::detail {

/// The capacity that `ids` gives, or else `pairs`.
inline int capacity_of(const index_outputs& out, int rows) {
  if (!out.pairs.given()) return out.ids.width();
  if (out.pairs.width() != 2) refuse("pairs has width ", out.pairs.width(), "; it must be 2, for a row and an id");
  if (out.pairs.memory().count > max_count)
    refuse("pairs has ", out.pairs.memory().count, " rows; the most is ", max_count);
  if (out.ids.given() || rows == 0) return out.ids.width();
  if (out.pairs.memory().count % rows != 0) {
    refuse("pairs has ", out.pairs.memory().count, " rows; it must have as many for each of the batch's ", rows);
  }
  return static_cast<int>(out.pairs.memory().count / rows);
}

inline void check_pages(call_checker& call, const page_table& pages) {
  if (!pages.table.given()) {
    if (pages.size != 0) refuse("pages has a size, ", pages.size, ", but no table");
    return;
  }
  if (pages.size < 1) refuse("pages: size is ", pages.size, "; it must be 1 or more");
  call.arguments().require("pages: table", pages.table);
}

inline void check_index_shapes(const index_outputs& out, int capacity, int width) {
  if (capacity > max_count) refuse("the list has a capacity of ", capacity, "; the most is ", max_count);
  if (out.complement.width() > max_count)
    refuse("complement has width ", out.complement.width(), "; the most is ", max_count);
  if (out.mask.width() > max_count) refuse("mask has width ", out.mask.width(), "; the most is ", max_count);
  if (out.scores.given()) {
    if (!out.ids.given() && !out.pairs.given()) refuse("scores needs ids or pairs to go with it");
    if (out.scores.width() != capacity) {
      refuse("scores has width ", out.scores.width(), "; it must have ", capacity, ", the capacity of the list");
    }
  }
  if (out.mask.given()) {
    if (out.mask.element_bytes() != 4) refuse("mask has 64-bit words; they must have 32 bits");
    if (out.mask.width() < words_for(width)) {
      refuse("mask has ", out.mask.width(), " words a row; for ", width, " ids it must have ", words_for(width));
    }
  }
}

/// `call` is for the `rows` that are written.
inline index_targets check_index_outputs(call_checker& call, const index_outputs& out, int rows, int width) {
  const int capacity = capacity_of(out, rows);
  check_index_shapes(out, capacity, width);
  check_pages(call, out.pages);
  call.may_write("ids", out.ids);
  call.may_write("scores", out.scores);
  call.may_write("counts", out.counts);
  call.may_write("pairs", out.pairs, std::int64_t{rows} * capacity);
  call.may_write("mask", out.mask);
  call.may_write("complement", out.complement);
  call.may_write("complement_counts", out.complement_counts);
  call.may_write("status", out.status);
  if (!call.has_output()) refuse("there is no output; give at least one, such as ids");
  return targets_for(out, capacity);
}

/// For the operations whose ids have no scores.
inline void refuse_scores(std::string_view operation, const index_outputs& out) {
  if (out.scores.given()) refuse(operation, " has no scores to write");
  if (out.order != index_order::by_id) refuse(operation, " has no scores, and so no order by rank");
}

}  // namespace llmkit::detail
