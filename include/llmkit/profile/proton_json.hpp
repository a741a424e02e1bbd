// Writes scopes in the format of Triton's Proton: `[root, devices]`, where a node is `{frame, metrics, children}`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <llmkit/core/errors.hpp>
#include <llmkit/profile/format.hpp>
#include <llmkit/profile/json_string.hpp>
#include <llmkit/profile/scope_tree.hpp>
#include <llmkit/profile/scope_work.hpp>
#include <span>
#include <string>

namespace llmkit::detail {

/// A viewer adds up the metrics that the root has, and no others. Proton's `util` fails without `bytes`.
inline std::string root_metrics(std::span<const scope_node> nodes) {
  std::string json = R"json("count": 0, "time (ns)": 0)json";
  for (const work_field& field : work_fields) {
    const auto declares = [&](const scope_node& node) { return (node.work.*field.member).value > 0; };
    if (field.name == "bytes" || std::ranges::any_of(nodes, declares)) json += text_of(", \"", field.name, "\": 0");
  }
  return json;
}

/// A node stores what it adds to its children. Innermost scopes stand for Proton's kernels: only they count, and name
/// the device.
inline std::string scope_metrics(std::span<const scope_node> nodes, const scope_node& node,
                                 const device_description& device) {
  double own_time = std::round(node.nanoseconds);
  for (const std::size_t child : node.children) own_time -= std::round(nodes[child].nanoseconds);

  std::string json = text_of("\"calls\": ", node.calls, ", \"count\": ", node.innermost_calls,
                             ", \"time (ns)\": ", static_cast<long long>(std::max(own_time, 0.0)));
  for (const auto& [name, member] : work_fields) {
    if (const double amount = (node.work.*member).value; amount > 0) json += text_of(", \"", name, "\": ", amount);
  }
  if (node.children.empty()) {
    json += text_of(", \"device_type\": ", json_string(device.type), ", \"device_id\": ", json_string(device.id));
  }
  return json;
}

inline void append_node(std::string& json, std::span<const scope_node> nodes, std::size_t index,
                        const device_description& device) {
  const scope_node& node = nodes[index];
  const bool is_root = index == scope_tree::root;
  json += is_root ? text_of("{\"", profile_version_key, "\": ", profile_version, ", ") : "\n{";
  json += text_of(R"("frame": {"name": )", json_string(node.name), R"(, "type": "function"}, "metrics": {)",
                  is_root ? root_metrics(nodes) : scope_metrics(nodes, node, device), R"(}, "children": [)");
  for (const std::size_t child : node.children) {
    if (child != node.children.front()) json += ',';
    append_node(json, nodes, child, device);
  }
  json += "]}";
}

inline std::string proton_json(const scope_tree& tree, const device_description& device) {
  std::string json = "[";
  append_node(json, tree.nodes(), scope_tree::root, device);
  return json + text_of(",\n{", json_string(device.type), ": {", json_string(device.id),
                        ": {\"name\": ", json_string(device.name), ", \"arch\": ", json_string(device.arch),
                        ", \"num_sms\": ", device.multiprocessors, ", \"clock_rate\": ", device.clock_khz,
                        ", \"memory_clock_rate\": ", device.memory_clock_khz, ", \"bus_width\": ", device.bus_bits,
                        "}}}]\n");
}

}  // namespace llmkit::detail
