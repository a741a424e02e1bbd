// The forms in which a table is written.
#pragma once

#include <cmath>
#include <ostream>
#include <string>
#include <string_view>

#include "profile.hpp"
#include "table.hpp"
#include "text.hpp"

namespace llmkit_view {

void print_tree(std::ostream& out, const table& shown);

/// The rows but the root, from the largest first metric down.
void print_ranking(std::ostream& out, const table& shown);

std::string csv_of(const table& shown);

/// `source` gives the rooflines of the rows that it has.
std::string html_of(const table& shown, const profile& source, std::string_view title, const notes& caveats);

inline std::string cell_text(const cell& value) {
  if (!value.text.empty()) return printable(value.text);
  return std::isnan(value.number) ? "-" : with_decimals(value.number, 3);
}

inline std::string label_of(const row& each) {
  if (each.state == presence::both) return printable(each.name);
  return printable(each.name) + (each.state == presence::added ? " [added]" : " [removed]");
}

}  // namespace llmkit_view
