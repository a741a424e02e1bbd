// Reads Proton's format.
#include <algorithm>
#include <cstdint>
#include <llmkit/io/json.hpp>
#include <llmkit/profile/scope_work.hpp>
#include <map>
#include <unordered_map>

#include "profile.hpp"
#include "text.hpp"

namespace llmkit_view {
namespace {

using json = nlohmann::json;
using llmkit::detail::json_value;
using llmkit::detail::refuse_file;

// A frame is an object in a list. Around them are the file's list and the root, and inside the last its metrics.
constexpr llmkit::detail::json_rules rules{.max_bytes = max_profile_bytes,
                                           .max_depth = (2 * llmkit::max_scope_depth) + 8};

const json* member(const json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::string text_in(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

bool is_protons_own(std::string_view name) { return name.substr(0, name.find(':')) == "__proton_launch_metadata"; }

/// These add up whether or not the root lists them.
bool is_standard_sum(std::string_view key) {
  const std::string name = without_unit(key);
  const auto& work = llmkit::detail::work_fields;
  return name == "time" || name == "count" ||
         std::ranges::find(work, name, &llmkit::detail::work_field::name) != work.end();
}

/// It works on the bare JSON, since a `json_value` spells out its path, which is as long as the tree is deep.
class tree_reader {
 public:
  explicit tree_reader(profile& into) : profile_(into) {}

  void read(const json& node, std::size_t parent, int depth) {
    std::string name = name_of(node, parent, depth);
    if (depth > 0 && is_protons_own(name)) return;
    const std::size_t index = profile_.frames.size();
    profile_.frames.push_back({.name = std::move(name), .parent = parent, .depth = depth});
    if (depth > llmkit::max_scope_depth)
      refuse_frame(index, "frames must nest at most ", llmkit::max_scope_depth, " deep");

    const json* metrics = member(node, "metrics");
    if (metrics != nullptr) read_metrics(*metrics, index);
    if (const json* children = member(node, "children")) {
      if (!children->is_array()) refuse_frame(index, "children must be a list");
      for (const json& child : *children) read(child, index, depth + 1);
    }
    const bool holds_nothing = (metrics == nullptr || metrics->empty()) && profile_.frames.size() == index + 1;
    if (holds_nothing && depth > 0) profile_.frames.pop_back();
  }

  /// Adds it if it is new.
  std::size_t device_index(const std::string& type, const std::string& id) {
    const auto [place, is_new] = devices_.try_emplace({type, id}, profile_.devices.size());
    if (is_new) profile_.devices.push_back({.type = type, .id = id});
    return place->second;
  }

 private:
  std::string name_of(const json& node, std::size_t parent, int depth) const {
    const json* label = member(node, "frame");
    const json* name = label != nullptr ? member(*label, "name") : nullptr;
    if (name != nullptr && name->is_string()) return name->get<std::string>();
    if (depth == 0) refuse_file(profile_.file, "the root has no frame.name; it must be a string");
    refuse_frame(parent, "a child has no frame.name; it must be a string");
  }

  void read_metrics(const json& metrics, std::size_t index) {
    if (!metrics.is_object()) refuse_frame(index, "metrics must be an object");
    for (auto entry = metrics.begin(); entry != metrics.end(); ++entry) {
      if (entry->is_null()) continue;
      stored_metric& metric = metric_named(entry.key(), index == 0 && entry->is_number());
      metric.own.emplace_back(index, entry->is_number() ? cell{entry->get<double>()} : cell{.text = text_in(*entry)});
    }

    const auto either = [&](const char* key, const char* older_key) {
      return member(metrics, key) != nullptr ? member(metrics, key) : member(metrics, older_key);
    };
    if (const json* id = either("device_id", "DeviceId")) {
      const json* type = either("device_type", "DeviceType");
      profile_.frames[index].runs_on = device_index(type != nullptr ? text_in(*type) : "CUDA", text_in(*id));
    }
  }

  stored_metric& metric_named(const std::string& key, bool summed_by_root) {
    const auto [place, is_new] = metrics_.try_emplace(key, profile_.metrics.size());
    if (is_new) profile_.metrics.push_back({.key = key, .inclusive = summed_by_root || is_standard_sum(key)});
    return profile_.metrics[place->second];
  }

  template <class... Pieces>
  [[noreturn]] void refuse_frame(std::size_t index, const Pieces&... pieces) const {
    refuse_file(profile_.file, "in the frame ", in_quotes(profile_.frames[index].name), ", ", pieces...);
  }

  profile& profile_;
  std::unordered_map<std::string, std::size_t> metrics_;
  std::map<std::pair<std::string, std::string>, std::size_t> devices_;
};

void describe(device& described, const json_value& facts) {
  const auto figure = [&](const char* key) { return facts[key].given() ? facts[key].as_whole<std::int64_t>(0) : 0; };
  if (facts["name"].given()) described.name = facts["name"].as_string();
  if (const json_value arch = facts["arch"]; arch.given()) {
    described.arch = arch.is_string() ? arch.as_string() : text_of(arch.as_whole<int>());
  }
  described.multiprocessors = figure("num_sms");
  described.clock_khz = figure("clock_rate");
  described.memory_clock_khz = figure("memory_clock_rate");
  described.bus_bits = figure("bus_width");
}

}  // namespace

profile parse_profile(std::string_view text, std::string_view file) {
  json whole = llmkit::detail::parse_json_tree(text, file, rules);
  if (!whole.is_array() || whole.empty() || whole.size() > 2 || !whole[0].is_object()) {
    refuse_file(file, "it is no profile; it must be a list of the root frame and the devices");
  }
  const json* version = member(whole[0], llmkit::detail::profile_version_key);
  if (version != nullptr && !(version->is_number() && *version <= llmkit::detail::profile_version)) {
    refuse_file(file, "its format is ", llmkit::detail::excerpt_of(version->dump()), "; this viewer reads up to ",
                llmkit::detail::profile_version);
  }

  profile result{.file = std::string(file)};
  tree_reader reader(result);
  reader.read(whole[0], 0, 0);

  const json_value devices = json_value(std::move(whole), result.file).item(1);
  if (!devices.given()) return result;
  for (const std::string& type : devices.keys()) {
    for (const std::string& id : devices[type].keys()) {
      const std::size_t index = reader.device_index(type, id);
      describe(result.devices[index], devices[type][id]);
    }
  }
  return result;
}

profile read_profile(const std::filesystem::path& path) {
  return parse_profile(llmkit::detail::read_file(path, max_profile_bytes), path.string());
}

}  // namespace llmkit_view
