// A table as CSV (RFC 4180), with its numbers in full.
#include <cstddef>

#include "reports.hpp"

namespace llmkit_view {
namespace {

std::string text_field(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool looks_like_formula =
      first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string field = looks_like_formula ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::string field_of(const cell& value) {
  if (!value.text.empty()) return text_field(value.text);
  return std::isnan(value.number) ? "" : text_of(value.number);
}

}  // namespace

std::string csv_of(const table& shown) {
  std::string csv = shown.is_comparison ? "id,parent,depth,name,state" : "id,parent,depth,name";
  for (const column& metric : shown.columns) csv += ',' + text_field(metric.title);
  csv += "\r\n";
  for (std::size_t i = 0; i < shown.rows.size(); ++i) {
    const row& each = shown.rows[i];
    csv += text_of(i, ",", i == 0 ? "" : text_of(each.parent), ",", each.depth, ",", text_field(each.name));
    if (shown.is_comparison)
      csv += each.state == presence::both ? "," : (each.state == presence::added ? ",added" : ",removed");
    for (const column& metric : shown.columns) csv += ',' + field_of(metric.cells[i]);
    csv += "\r\n";
  }
  return csv;
}

}  // namespace llmkit_view
