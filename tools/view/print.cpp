// Tables for a terminal.
#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "reports.hpp"

namespace llmkit_view {
namespace {

/// The values that begin each line, aligned to the right under their titles.
class value_columns {
 public:
  explicit value_columns(const table& shown) : columns_(shown.columns) {
    constexpr std::size_t widest = 40;  // one long text must not pad every line
    for (const column& metric : columns_) {
      std::size_t width = printable(metric.title).size();
      for (const cell& value : metric.cells) width = std::max(width, cell_text(value).size());
      widths_.push_back(std::min(width, widest));
    }
  }

  [[nodiscard]] std::string titles() const {
    return line([](const column& metric) { return printable(metric.title); }) + "name\n";
  }

  [[nodiscard]] std::string values(std::size_t index) const {
    return line([&](const column& metric) { return cell_text(metric.cells[index]); });
  }

 private:
  template <class TextOf>
  [[nodiscard]] std::string line(TextOf text_in) const {
    std::string joined;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const std::string text = text_in(columns_[i]);
      joined.append(widths_[i] - std::min(widths_[i], text.size()), ' ').append(text).append("  ");
    }
    return joined;
  }

  const std::vector<column>& columns_;
  std::vector<std::size_t> widths_;
};

}  // namespace

void print_tree(std::ostream& out, const table& shown) {
  std::vector<std::size_t> last_child(shown.rows.size());
  for (std::size_t i = 1; i < shown.rows.size(); ++i) last_child[shown.rows[i].parent] = i;

  const value_columns columns(shown);
  out << columns.titles() << columns.values(0) << label_of(shown.rows[0]) << '\n';
  std::string rails;
  std::vector<std::size_t> rails_under(shown.rows.size());  // how much of `rails` a row's children begin with
  for (std::size_t i = 1; i < shown.rows.size(); ++i) {
    const row& each = shown.rows[i];
    const bool is_last = last_child[each.parent] == i;
    rails.resize(rails_under[each.parent]);
    out << columns.values(i) << rails << (is_last ? "└─ " : "├─ ") << label_of(each) << '\n';
    rails += is_last ? "   " : "│  ";
    rails_under[i] = rails.size();
  }
}

void print_ranking(std::ostream& out, const table& shown) {
  std::vector<std::size_t> order(shown.rows.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    const double value = shown.columns.front().cells[i].number;
    return std::pair(std::isnan(value) ? std::numeric_limits<double>::infinity() : -value, i);
  });

  const value_columns columns(shown);
  out << '\n' << columns.titles();
  for (const std::size_t i : order) out << columns.values(i) << label_of(shown.rows[i]) << '\n';
}

}  // namespace llmkit_view
