// Aho and Corasick's automaton over a list of stop strings.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace llmkit::detail {

/// A state is the longest tail of the text so far that begins a stop. States are numbered by length, and ordinary text
/// seldom leaves the short ones: those have a table of all their moves. The others only have their edges in the trie,
/// which keeps memory proportional to the stops.
///
/// It is a template so that a program which matches no stops does not compile it.
template <class String>
class basic_stop_automaton {
 public:
  using state = std::size_t;
  static constexpr state start = 0;
  static constexpr std::size_t no_stop = SIZE_MAX;

  explicit basic_stop_automaton(std::vector<String> stops) : stops_(std::move(stops)) {
    grow_trie();
    lay_out_table();
    for (state each = start; each < nodes_.size(); ++each) link(each);
  }

  /// Constant time, amortised: a byte lengthens the tail by one at most, and each fallback shortens it.
  [[nodiscard]] state next(state from, char byte) const {
    for (; from >= tabled_states_; from = nodes_[from].fallback) {
      for (state child = nodes_[from].first_child; child < nodes_[from].children_end; ++child) {
        if (last_bytes_[child] == byte) return child;
      }
    }
    return moves_[column_of(byte) + from];
  }

  [[nodiscard]] std::size_t length_of(state at) const { return nodes_[at].length; }

  /// The index of the longest stop that ends here, or `no_stop`.
  [[nodiscard]] std::size_t stop_at(state at) const { return nodes_[at].stop; }

  /// The longest tail of `at` that further bytes can make into a stop. It has the same moves.
  [[nodiscard]] state open_tail(state at) const {
    while (at != start && nodes_[at].first_child == nodes_[at].children_end) at = nodes_[at].fallback;
    return at;
  }

  [[nodiscard]] std::string_view stop(std::size_t index) const { return stops_[index]; }

 private:
  static constexpr std::size_t max_moves = 1 << 15;  // 128 KiB, so that the table stays in the cache

  struct node {
    std::size_t length = 0;
    state fallback = start;  ///< The longest shorter tail that is a state too.
    state first_child = start;
    state children_end = start;
    std::size_t stop = no_stop;
  };

  [[nodiscard]] std::size_t column_of(char byte) const { return columns_[static_cast<unsigned char>(byte)]; }

  /// Equal stops stay in their order, so that the first one listed wins.
  [[nodiscard]] std::vector<std::size_t> sorted_stops() const {
    std::vector<std::size_t> order;
    for (std::size_t index = 0; index < stops_.size(); ++index) {
      if (!stops_[index].empty()) order.push_back(index);
    }
    std::sort(order.begin(), order.end(),
              [&](std::size_t a, std::size_t b) { return stop(a) != stop(b) ? stop(a) < stop(b) : a < b; });
    return order;
  }

  /// Breadth first. The stops that a tail begins are neighbours in sorted order, and so are a node's children.
  void grow_trie() {
    const std::vector<std::size_t> order = sorted_stops();
    std::vector runs{std::pair(order.begin(), order.end())};
    nodes_.emplace_back();
    last_bytes_ += '\0';  // the start has none
    for (state parent = start; parent < nodes_.size(); ++parent) {
      auto [first, last] = runs[parent];
      const std::size_t length = length_of(parent);
      const auto goes_on = [&](std::size_t index) { return stop(index).size() > length; };
      if (first != last && !goes_on(*first)) nodes_[parent].stop = *first;
      first = std::find_if(first, last, goes_on);
      nodes_[parent].first_child = nodes_.size();
      while (first != last) {
        const char byte = stop(*first)[length];
        const auto other = std::find_if(first, last, [&](std::size_t index) { return stop(index)[length] != byte; });
        nodes_.push_back(node{.length = length + 1});
        last_bytes_ += byte;
        runs.emplace_back(std::exchange(first, other), other);
      }
      nodes_[parent].children_end = nodes_.size();
    }
  }

  /// The table has a column for each byte that occurs in a stop. All other bytes share the first.
  void lay_out_table() {
    std::uint32_t columns = 1;
    for (const char byte : std::string_view(last_bytes_).substr(1)) {
      if (column_of(byte) == 0) columns_[static_cast<unsigned char>(byte)] = columns++;
    }
    tabled_states_ = std::min(nodes_.size(), max_moves / columns);
    for (std::uint32_t& column : columns_) column *= static_cast<std::uint32_t>(tabled_states_);
    moves_.assign(columns * tabled_states_, start);
  }

  /// Finds the moves of `parent` and the fallbacks of its children. All shorter states are linked already.
  void link(state parent) {
    const node& own = nodes_[parent];
    const bool is_tabled = parent < tabled_states_;
    if (is_tabled) {
      for (std::size_t column = 0; column < moves_.size(); column += tabled_states_) {
        moves_[column + parent] = moves_[column + own.fallback];
      }
    }
    for (state child = own.first_child; child < own.children_end; ++child) {
      const char byte = last_bytes_[child];
      const state fallback = parent == start ? start : next(own.fallback, byte);
      nodes_[child].fallback = fallback;
      if (stop_at(child) == no_stop) nodes_[child].stop = stop_at(fallback);
      if (is_tabled) moves_[column_of(byte) + parent] = static_cast<std::uint32_t>(child);
    }
  }

  std::vector<String> stops_;
  std::vector<node> nodes_;
  std::string last_bytes_;  ///< Of each node's tail.
  std::size_t tabled_states_ = 0;
  std::array<std::uint32_t, 256> columns_{};  ///< Where each byte's column starts in `moves_`.
  std::vector<std::uint32_t> moves_;
};

using stop_automaton = basic_stop_automaton<std::string>;

}  // namespace llmkit::detail
