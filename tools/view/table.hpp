// The tree that is shown: a row for each frame, and a column for each metric.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "metrics.hpp"
#include "profile.hpp"

namespace llmkit_view {

/// Which of two compared profiles has the row.
enum class presence : std::uint8_t { both, added, removed };

struct row {
  std::string name = {};
  std::size_t parent = 0;
  int depth = 0;
  std::optional<std::size_t> frame_index = {};  ///< In the profile, or in the later of two.
  presence state = presence::both;
};

struct table {
  std::vector<row> rows = {};  ///< Depth first, from the root.
  std::vector<column> columns = {};
  bool is_comparison = false;
};

table table_of(const profile& source, std::span<const std::string> metrics, notes& caveats);

/// Both have the same metrics, and each becomes three columns: its change, and its values before and after. Rows pair
/// up by their paths, and namesakes under one parent by their order.
table compare(const table& before, const table& after);

/// The parent of a row that is kept must be kept too.
void keep_rows(table& shown, const std::vector<bool>& keep);

}  // namespace llmkit_view
