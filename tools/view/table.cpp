#include "table.hpp"

#include <deque>
#include <map>
#include <string_view>
#include <utility>

namespace llmkit_view {
namespace {

using optional_row = std::optional<std::size_t>;

std::vector<std::vector<std::size_t>> children_of_rows(const table& source) {
  std::vector<std::vector<std::size_t>> children(source.rows.size());
  for (std::size_t i = 1; i < source.rows.size(); ++i) children[source.rows[i].parent].push_back(i);
  return children;
}

class comparison {
 public:
  comparison(const table& before, const table& after)
      : before_(before),
        after_(after),
        old_children_(children_of_rows(before)),
        new_children_(children_of_rows(after)) {
    for (const column& metric : after.columns) {
      for (const char* side : {" change", " before", " after"})
        result_.columns.push_back({metric.title + side, metric.kind});
    }
    add(0, 0, 0);
  }

  table result() && { return std::move(result_); }

 private:
  void add(optional_row old_row, optional_row new_row, std::size_t parent) {
    const std::size_t index = result_.rows.size();
    row both = new_row ? after_.rows[*new_row] : before_.rows[old_row.value_or(0)];
    both.parent = parent;
    if (!old_row) both.state = presence::added;
    if (!new_row) both = {both.name, parent, both.depth, std::nullopt, presence::removed};
    result_.rows.push_back(std::move(both));
    add_cells(old_row, new_row);

    const std::vector<std::size_t> none;
    const std::vector<std::size_t>& old_children = old_row ? old_children_[*old_row] : none;
    std::map<std::string_view, std::deque<std::size_t>> unpaired;
    for (const std::size_t child : old_children) unpaired[before_.rows[child].name].push_back(child);
    const auto take = [&](std::string_view name) -> optional_row {
      const auto found = unpaired.find(name);
      if (found == unpaired.end() || found->second.empty()) return std::nullopt;
      const std::size_t first = found->second.front();
      found->second.pop_front();
      return first;
    };
    for (const std::size_t child : new_row ? new_children_[*new_row] : none) {
      add(take(after_.rows[child].name), child, index);
    }
    for (const std::size_t child : old_children) {
      if (const optional_row left = take(before_.rows[child].name)) add(left, std::nullopt, index);
    }
  }

  void add_cells(optional_row old_row, optional_row new_row) {
    for (std::size_t i = 0; i < after_.columns.size(); ++i) {
      const cell was = old_row ? before_.columns[i].cells[*old_row] : cell{};
      const cell is = new_row ? after_.columns[i].cells[*new_row] : cell{};
      const double absent = after_.columns[i].kind == column_kind::ratio ? no_number : 0;
      result_.columns[3 * i].cells.push_back({(new_row ? is.number : absent) - (old_row ? was.number : absent)});
      result_.columns[(3 * i) + 1].cells.push_back(was);
      result_.columns[(3 * i) + 2].cells.push_back(is);
    }
  }

  const table& before_;
  const table& after_;
  std::vector<std::vector<std::size_t>> old_children_;
  std::vector<std::vector<std::size_t>> new_children_;
  table result_{.is_comparison = true};
};

template <class Item>
void keep_items(std::vector<Item>& items, const std::vector<bool>& keep) {
  std::vector<Item> kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (keep[i]) kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
}

}  // namespace

table table_of(const profile& source, std::span<const std::string> metrics, notes& caveats) {
  table result;
  for (const std::string& name : metrics) result.columns.push_back(metric_column(source, name, caveats));
  for (const frame& each : source.frames)
    result.rows.push_back({each.name, each.parent, each.depth, result.rows.size()});
  return result;
}

table compare(const table& before, const table& after) { return comparison(before, after).result(); }

void keep_rows(table& shown, const std::vector<bool>& keep) {
  std::vector<std::size_t> new_index(keep.size());
  for (std::size_t i = 0, next = 0; i < keep.size(); ++i) {
    if (keep[i]) new_index[i] = next++;
    shown.rows[i].parent = new_index[shown.rows[i].parent];
  }
  keep_items(shown.rows, keep);
  for (column& metric : shown.columns) keep_items(metric.cells, keep);
}

}  // namespace llmkit_view
