#include "filter.hpp"

#include <cmath>
#include <regex>
#include <string_view>
#include <vector>

#include "frame_name.hpp"
#include "text.hpp"

namespace llmkit_view {
namespace {

using row_set = std::vector<bool>;

#if defined(__GLIBCXX__)
// Its usual matcher backtracks, and recurses for each character: the name of a CUTLASS kernel can overflow the stack.
constexpr auto syntax = std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial;
#else
constexpr auto syntax = std::regex::ECMAScript | std::regex::nosubs;
#endif

template <class Predicate>
row_set rows_where(const table& shown, Predicate holds) {
  row_set chosen(shown.rows.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = holds(i);
  return chosen;
}

/// As in Proton, a match begins where the name does.
row_set matching(const table& shown, std::string_view flag, const std::string& pattern) {
  if (pattern.size() > max_pattern_bytes) {
    refuse(flag, " has ", pattern.size(), " bytes; it must have at most ", max_pattern_bytes);
  }
  try {
    const std::regex expression(pattern, syntax);
    const auto matches = [&](const std::string& name) {
      return std::regex_search(name, expression, std::regex_constants::match_continuous);
    };
    return rows_where(shown, [&](std::size_t i) {
      const std::string& stored = shown.rows[i].name;
      const std::string demangled = format_name(stored, name_format::full);
      return matches(stored) || (demangled != stored && matches(demangled));
    });
  } catch (const std::regex_error& error) {
    refuse(flag, " ", in_quotes(pattern), " is not a valid regular expression: ", error.what());
  }
}

row_set and_descendants(const table& shown, row_set chosen) {
  for (std::size_t i = 1; i < chosen.size(); ++i) chosen[i] = chosen[i] || chosen[shown.rows[i].parent];
  return chosen;
}

row_set and_ancestors(const table& shown, row_set chosen) {
  for (std::size_t i = chosen.size() - 1; i > 0; --i) {
    if (chosen[i]) chosen[shown.rows[i].parent] = true;
  }
  return chosen;
}

template <class... Pieces>
void keep_some(table& shown, const row_set& keep, const Pieces&... why_none) {
  if (!keep.front()) refuse(why_none...);
  keep_rows(shown, keep);
}

}  // namespace

void apply_filters(table& shown, const filters& wanted) {
  if (wanted.include) {
    keep_some(shown, and_ancestors(shown, and_descendants(shown, matching(shown, "--include", *wanted.include))),
              "--include ", in_quotes(*wanted.include),
              " matches no frame; a match begins where the name does, so start with .* to look inside names");
  }
  if (wanted.exclude) {
    row_set keep = and_descendants(shown, matching(shown, "--exclude", *wanted.exclude));
    keep.flip();
    keep_some(shown, keep, "--exclude ", in_quotes(*wanted.exclude), " matches the root, and so leaves no frame");
  }
  if (wanted.threshold) {
    const double least = *wanted.threshold;
    const column& first = shown.columns.front();
    const row_set reaching = rows_where(shown, [&](std::size_t i) {
      return (shown.is_comparison ? std::abs(first.cells[i].number) : first.cells[i].number) >= least;
    });
    keep_some(shown, and_ancestors(shown, reaching), "no frame's ", in_quotes(first.title), " reaches --threshold ",
              least);
  }
  if (wanted.levels) {
    const int levels = *wanted.levels;
    keep_some(shown, rows_where(shown, [&](std::size_t i) { return shown.rows[i].depth < levels; }), "--depth is ",
              levels, "; it must be 1 or more");
  }
}

}  // namespace llmkit_view
