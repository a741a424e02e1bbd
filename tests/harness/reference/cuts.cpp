// Each cut has two edges: the library keeps what is sure before the one, and nothing after the other.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "reference/row.hpp"

namespace llmkit_test::reference {
namespace {

/// For each place in `order`, whether the library has the same entries before it. `key` falls along the order.
template <class Key>
std::vector<bool> firm_edges_of(const std::vector<entry>& order, bool ties_are_firm, Key key) {
  std::vector<double> highest_from(order.size() + 1, -INFINITY);
  for (std::size_t i = order.size(); i-- > 0;)
    highest_from[i] = std::max(highest_from[i + 1], key(order[i]).leaning(+1));

  std::vector<bool> is_firm(order.size() + 1, true);
  double lowest = INFINITY;
  for (std::size_t edge = 1; edge < order.size(); ++edge) {
    lowest = std::min(lowest, key(order[edge - 1]).leaning(-1));
    is_firm[edge] = lowest > highest_from[edge] || (ties_are_firm && lowest == highest_from[edge]);
  }

  // Kin go by id, whatever their error.
  for (std::size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    bool by_id = true;
    for (end = begin + 1; end < order.size() && order[end].kin == order[begin].kin; ++end) {
      by_id &= order[end - 1].id < order[end].id;
    }
    if (!by_id || !is_firm[begin] || !is_firm[end]) continue;
    for (std::size_t edge = begin; edge < end; ++edge) is_firm[edge] = true;
  }
  return is_firm;
}

std::size_t firm_from(std::size_t edge, int lean, const std::vector<bool>& is_firm) {
  while (!is_firm[edge]) edge += lean;
  return edge;
}

void cut(std::vector<entry>& order, std::size_t near_edge, std::size_t far_edge, int min_keep,
         const std::vector<bool>& is_firm) {
  const std::size_t least = std::min<std::size_t>(std::max(min_keep, 1), order.size());
  std::size_t holds_least = 0;
  for (std::size_t sure = 0; sure < least && holds_least < order.size(); ++holds_least)
    sure += order[holds_least].sure ? 1 : 0;

  const std::size_t surely_kept = firm_from(std::max(near_edge, least), -1, is_firm);
  order.resize(firm_from(std::max(far_edge, holds_least), +1, is_firm));
  for (std::size_t i = surely_kept; i < order.size(); ++i) order[i].sure = false;
}

}  // namespace

std::vector<bool> row::firm_edges() const {
  if (order_is_exact_) return std::vector<bool>(possibly() + 1, true);
  return firm_edges_of(entries_, !has_merged_, [](const entry& each) { return estimate{each.score, each.error}; });
}

std::size_t row::mass_edge(const std::vector<entry>& order, double share, bool drop_crossing, int lean) const {
  const double asked =
      std::clamp(share * (drop_crossing ? 1 + slack : 1 - slack), 0.0, 1.0) * (1 + lean * mass_error());
  std::vector<double> mass_from(order.size() + 1);
  for (std::size_t i = order.size(); i-- > 0;) mass_from[i] = mass_from[i + 1] + mass_of(order[i], lean);

  // More is kept where the entries in front are light, and those behind are heavy.
  double in_front = 0;
  for (std::size_t edge = 0; edge < order.size(); ++edge) {
    const double with_it = in_front + mass_of(order[edge], -lean);
    const double counted = drop_crossing ? with_it : in_front;
    const double target = asked * (counted + mass_from[drop_crossing ? edge + 1 : edge]);
    if (lean > 0 ? counted > target : counted >= target) return edge;
    in_front = with_it;
  }
  return order.size();
}

// A depth that is NaN decides nothing.
std::size_t row::depth_edge(double depth, int lean) const {
  const auto depth_at = [&](std::size_t i) { return best() - entries_[i].score - lean * entries_[i].error; };
  std::size_t edge = lean > 0 ? possibly() : 0;
  while (lean > 0 && edge > 0 && depth < FLT_MAX && depth_at(edge - 1) > depth) --edge;
  while (lean < 0 && edge < possibly() && depth_at(edge) <= depth) ++edge;
  return edge;
}

void row::keep_first(int count) { cut(entries_, 0, 0, count, firm_edges()); }

void row::keep_mass(double share, bool drop_crossing, int min_keep) {
  cut(entries_, mass_edge(entries_, share, drop_crossing, -1), mass_edge(entries_, share, drop_crossing, +1), min_keep,
      firm_edges());
}

void row::keep_within(const std::function<double(int)>& depth, int min_keep) {
  if (!is_dead()) cut(entries_, depth_edge(depth(-1), -1), depth_edge(depth(+1), +1), min_keep, firm_edges());
}

void row::keep_typical_mass(double share, int min_keep) {
  if (is_dead()) return;
  const estimate typical = typical_depth();
  const auto nearness = [&](const entry& each) -> estimate {
    const double depth = std::min<double>(best() - each.score, FLT_MAX);
    return {-std::abs(depth - typical.value), each.error + typical.error + 2 * ulp * depth};
  };
  std::vector<entry> order = entries_;
  std::ranges::sort(order, {}, [&](const entry& each) { return std::pair(-nearness(each).value, each.id); });
  const std::vector<bool> is_firm = firm_edges_of(order, false, nearness);

  // Entries on either side are as near but not as heavy, so which of them comes last decides whether it is needed.
  std::size_t near_edge = mass_edge(order, share, false, -1);
  if (near_edge > 0 && !is_firm[near_edge - 1]) --near_edge;
  cut(order, near_edge, mass_edge(order, share, false, +1), min_keep, is_firm);
  entries_ = std::move(order);
  sort();
  order_is_exact_ = false;
}

void row::keep_last_within(const std::function<double(int)>& depth, const std::function<bool(int)>& is_spared) {
  if (is_dead()) return;
  const std::vector<bool> is_firm = firm_edges();
  const auto last_before = [&](std::size_t edge, int lean) -> std::size_t {
    while (edge > 0 && (is_spared(entries_[edge - 1].id) || (lean < 0 && !entries_[edge - 1].sure))) --edge;
    return edge > 0 ? edge - 1 : 0;
  };
  const std::size_t surely_gone = firm_from(last_before(depth_edge(depth(-1), -1), -1), -1, is_firm);
  const std::size_t far_edge = firm_from(depth_edge(depth(+1), +1), +1, is_firm);
  const std::size_t last = last_before(far_edge, +1);

  std::vector<entry> left;
  for (std::size_t i = 0; i < possibly(); ++i) {
    entry each = entries_[i];
    const bool takes_part = i < far_edge && !is_spared(each.id);
    if (takes_part && (i < last || !is_firm[last])) each.sure = false;
    if (!takes_part || i >= surely_gone) left.push_back(each);
  }
  entries_ = std::move(left);
}

}  // namespace llmkit_test::reference
