// Which files make up a checkpoint, and which of them holds each tensor.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/json.hpp>
#include <llmkit/io/read_file.hpp>
#include <llmkit/text/names.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit::detail {

struct shard_index {
  std::vector<std::filesystem::path> shards = {};  ///< Sorted.
  std::vector<std::string> names = {};             ///< Sorted.
  std::vector<std::size_t> shard_of_name = {};
};

inline bool has_extension(const std::filesystem::path& file, std::initializer_list<std::string_view> extensions) {
  const std::string own = file.extension().string();
  return std::ranges::any_of(extensions, [&](std::string_view each) { return text::same_name(own, each); });
}

inline bool is_index(const std::filesystem::path& file) { return has_extension(file, {".json"}); }
inline bool is_pickle(const std::filesystem::path& file) {
  return has_extension(file, {".bin", ".pt", ".pth", ".ckpt"});
}

/// Judges the name alone: in the Hugging Face cache every shard is a link that leads out of the folder.
inline std::string read_weights_name(const json_value& value, std::string_view whose_folder) {
  constexpr std::size_t longest = 255;
  const std::string name = value.as_string();
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  if (name.empty() || name.size() > longest || std::ranges::any_of(name, is_control)) {
    value.expected("a file's name of 1 to ", longest, " bytes, without control characters");
  }
  if (name.starts_with('/') || ("/" + name + "/").find("/../") != std::string::npos) {
    value.expected("a path inside the ", whose_folder, R"('s folder, with no ".." and no leading "/")");
  }
  return name;
}

/// What `transformers_weights` may name is Transformers' rule.
inline std::string named_weights(const json_value& value) {
  std::string name = read_weights_name(value, "model");
  if (!name.ends_with(".safetensors") && !name.ends_with(".safetensors.index.json") && name != "adapter_model.bin") {
    value.expected("a name that ends in .safetensors or .safetensors.index.json, or adapter_model.bin");
  }
  return name;
}

/// The file that Transformers would load from a model's folder.
inline std::filesystem::path weights_in(const std::filesystem::path& folder) {
  if (const std::filesystem::path config = folder / "config.json"; has_entry(config)) {
    if (const json_value named = read_json(config)["transformers_weights"]; named.given()) {
      std::filesystem::path file = folder / named_weights(named);
      if (!has_entry(file)) named.expected("a file that is in the model's folder");
      return file;
    }
  }
  for (const char* name :
       {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (has_entry(folder / name)) return folder / name;
  }
  refuse_file(folder.string(),
              "it must hold model.safetensors, pytorch_model.bin or the .index.json of one of them; for weights under "
              "another name, give that file's path");
}

/// Opens no shard.
inline shard_index read_shard_index(const json_value& root, const std::filesystem::path& folder) {
  const json_value weight_map = root["weight_map"];
  shard_index index{.names = weight_map.keys()};

  std::map<std::string, std::vector<std::size_t>> names_in_shard;
  for (std::size_t i = 0; i < index.names.size(); ++i) {
    names_in_shard[read_weights_name(weight_map[index.names[i]], "index")].push_back(i);
  }
  index.shard_of_name.resize(index.names.size());
  for (const auto& [shard, names] : names_in_shard) {
    for (const std::size_t name : names) index.shard_of_name[name] = index.shards.size();
    index.shards.push_back(folder / shard);
  }
  return index;
}

}  // namespace llmkit::detail
