// Where the operations of sparse indexing write their lists.
#pragma once

#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/output_table.hpp>
#include <llmkit/core/status.hpp>

namespace llmkit {

enum class index_order : std::uint8_t {
  by_id,    ///< Ascending.
  by_rank,  ///< Higher score first, then lower id.
};

/// Turns the id `i` into `table[i / size] * size + i % size`: a position in a sequence into a slot of a paged cache.
///
/// The result is -1 if the row has no such page, if the page is negative or above `INT32_MAX`, or if the slot does not
/// fit the output's type.
struct page_table {
  id_list table = {};
  int size = 0;  ///< The entries in a page.
};

/// Give any of them. Ids are 32-bit or 64-bit. Of a list that is too long for its output the best entries stay, and
/// the row is `truncated`. A shorter one is padded with -1.
struct index_outputs {
  /// `[rows, capacity]`.
  detail::output_table<detail::id_output> ids = {};
  /// `[rows, capacity]`. What the chain leaves of each listed score, and -inf as padding. It needs `ids` or `pairs`.
  detail::output_table<detail::output_array<float>> scores = {};
  /// `[rows]`. The length of the whole list, which is above the capacity if the list was cut.
  detail::id_output counts = {};
  /// `[rows * capacity, 2]`. The same list as (row, id), with (row, -1) as padding.
  detail::output_table<detail::id_output> pairs = {};
  /// `[rows, words]` of 32 bits, as `bitmask` reads them. It is never cut, and `pages` do not apply to it.
  detail::output_table<detail::id_output> mask = {};
  /// `[rows, any capacity]`. The ids that are not in the whole list, ascending.
  detail::output_table<detail::id_output> complement = {};
  /// `[rows]`. The length of the whole complement.
  detail::id_output complement_counts = {};
  /// `[rows]`.
  detail::output_array<row_status> status = {};

  index_order order = index_order::by_id;
  page_table pages = {};
};

/// The shape of `random_subsets`.
struct subset_shape {
  std::int64_t rows = 1;
  std::int64_t width = 0;  ///< The ids are below this.
  std::int64_t size = 0;   ///< From 0 to `width`.
};

}  // namespace llmkit
