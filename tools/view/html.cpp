// One page with the tree and the rooflines. It has no script and loads nothing.
#include <algorithm>
#include <cstddef>
#include <vector>

#include "plot.hpp"
#include "reports.hpp"
#include "roofline.hpp"

namespace llmkit_view {
namespace {

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif }
body { margin: 1.5rem auto; padding: 0 1rem; max-width: 90rem }
h1 { font-size: 1.3rem; overflow-wrap: anywhere }
h2 { font-size: 1.1rem; margin-top: 2rem }
.note { border-left: 3px solid #d98a1f; padding-left: .7rem }
.tree { overflow-x: auto; font-variant-numeric: tabular-nums }
.row { display: flex; border-bottom: 1px solid #8883; min-width: min-content }
.row:hover { background-color: #8882 }
.row > span { flex: 0 0 var(--column); text-align: right; overflow-wrap: anywhere }
.row > .name { flex: 1 0 16rem; text-align: left; box-sizing: border-box; min-width: calc(var(--depth) * 1.2em + 10rem);
  padding-left: calc(var(--depth) * 1.2em);
  background: linear-gradient(#3b82c433, #3b82c433) 0 / var(--share) 100% no-repeat }
.name::before { content: ""; display: inline-block; width: 1.2em }
summary { cursor: pointer }
summary > .name::before { content: "\25B8" }
[open] > summary > .name::before { content: "\25BE" }
.titles { font-weight: 600; --depth: 0; --share: 0 }
.plots { display: grid; gap: 2rem; grid-template-columns: repeat(auto-fill, minmax(min(32rem, 100%), 1fr)) }
figure { margin: 0; overflow-wrap: anywhere }
figcaption { font-weight: 600 }
small { opacity: .7 }
text { fill: currentColor; font-size: 12px }
.grid { stroke: #8884 }
.roof { fill: none; stroke: #d9531f; stroke-width: 2 }
circle { fill: #2f6fad; stroke: Canvas }
.number { fill: #fff; font-size: 10px; text-anchor: middle; pointer-events: none }
</style>
)";

/// The levels that start unfolded: as many as a browser lays out at once.
int open_levels(const table& shown) {
  constexpr std::size_t most_rows = 2000;
  std::vector<std::size_t> rows_at(llmkit::max_scope_depth + 1);
  for (const row& each : shown.rows) ++rows_at[static_cast<std::size_t>(each.depth)];
  int levels = 1;
  for (std::size_t depth = 2, rows = rows_at[1]; depth < rows_at.size(); ++depth, ++levels) {
    rows += rows_at[depth];
    if (rows > most_rows) break;
  }
  return levels;
}

double largest_size(const column& metric) {
  double largest = 0;
  for (const cell& value : metric.cells) {
    if (std::isfinite(value.number)) largest = std::max(largest, std::abs(value.number));
  }
  return largest;
}

std::size_t widest_number(const table& shown) {
  std::size_t characters = 10;
  for (const column& metric : shown.columns) {
    characters = std::max(characters, with_decimals(-largest_size(metric), 3).size() + 2);
  }
  return std::min<std::size_t>(characters, 24);
}

std::string tree_of(const table& shown) {
  std::string html = text_of("<div class='tree' style='--column:", widest_number(shown) * 9,
                             "px'><div class='row titles'><span class='name'>name</span>");
  for (const column& metric : shown.columns) html += text_of("<span>", html_text(metric.title), "</span>");
  html += "</div>\n";

  const int unfolded = open_levels(shown);
  const double longest_bar = largest_size(shown.columns.front());
  for (std::size_t i = 0; i < shown.rows.size(); ++i) {
    const int depth = shown.rows[i].depth;
    const int next_depth = i + 1 < shown.rows.size() ? shown.rows[i + 1].depth : 0;
    const bool has_children = next_depth > depth;
    const double bar = std::abs(shown.columns.front().cells[i].number) / longest_bar * 100;

    if (has_children) html += depth < unfolded ? "<details open>" : "<details>";
    html += text_of(has_children ? "<summary" : "<div", " class='row'><span class='name' style='--depth:", depth,
                    ";--share:", with_decimals(std::isfinite(bar) ? bar : 0, 1), "%'>",
                    html_text(label_of(shown.rows[i])), "</span>");
    for (const column& metric : shown.columns)
      html += text_of("<span>", html_text(cell_text(metric.cells[i])), "</span>");
    html += has_children ? "</summary>\n" : "</div>\n";
    for (int level = depth; level > next_depth; --level) html += "</details>";
  }
  return html + "</div>\n";
}

}  // namespace

std::string html_of(const table& shown, const profile& source, std::string_view title, const notes& caveats) {
  std::string html = text_of(head, "<title>", html_text(title), "</title><h1>", html_text(title), "</h1>\n");
  for (const std::string& caveat : caveats) html += text_of("<p class='note'>Note: ", html_text(caveat), ".</p>\n");
  html += text_of("<h2>Frames</h2>\n", tree_of(shown), "<h2>Limits</h2>\n<div class='plots'>\n");

  const std::vector<plot> plots = rooflines(shown, source);
  for (const plot& drawn : plots) html += html_of(drawn);
  if (plots.empty()) html += "<p>No frame above declares bytes and takes time, so there is nothing to plot.</p>\n";
  return html + "</div></html>\n";
}

}  // namespace llmkit_view
