// The totals of scopes, by their place in the nesting.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/core/errors.hpp>
#include <llmkit/profile/format.hpp>
#include <llmkit/profile/scope_work.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit::detail {

struct scope_node {
  std::string name = {};
  std::size_t parent = 0;
  int depth = 0;
  std::vector<std::size_t> children = {};  ///< In the order of their first runs.
  std::int64_t calls = 0;
  std::int64_t innermost_calls = 0;  ///< Those that opened no other scope.
  double nanoseconds = 0;            ///< With the children's.
  scope_work work = {};              ///< Without the children's.
};

class scope_tree {
 public:
  static constexpr std::size_t root = 0;

  [[nodiscard]] const std::vector<scope_node>& nodes() const { return nodes_; }
  scope_node& operator[](std::size_t node) { return nodes_[node]; }

  /// Adds it if it is new.
  std::size_t child(std::size_t parent, std::string_view name) {
    if (const auto known = by_name_[parent].find(name); known != by_name_[parent].end()) return known->second;
    const int depth = nodes_[parent].depth + 1;
    if (depth > max_scope_depth) refuse("scope: at most ", max_scope_depth, " scopes may be inside each other");

    const std::size_t node = nodes_.size();
    nodes_.push_back({.name = std::string(name), .parent = parent, .depth = depth});
    nodes_[parent].children.push_back(node);
    by_name_.emplace_back();
    by_name_[parent].emplace(name, node);
    return node;
  }

 private:
  using name_index = std::map<std::string, std::size_t, std::less<>>;

  std::vector<scope_node> nodes_ = {{.name = "ROOT"}};
  std::vector<name_index> by_name_ = std::vector<name_index>(1);
};

}  // namespace llmkit::detail
