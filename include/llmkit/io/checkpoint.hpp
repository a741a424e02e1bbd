// Lists a model's tensors, and maps one without reading the rest.
#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <llmkit/io/data_type.hpp>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/json.hpp>
#include <llmkit/io/open_file.hpp>
#include <llmkit/io/quantisation_scale.hpp>
#include <llmkit/io/safetensors_header.hpp>
#include <llmkit/io/shard_index.hpp>
#include <llmkit/io/tensor.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace llmkit {

/// One .safetensors file, or the shards of an index. A shard's header is read when one of its tensors is first asked
/// for, and no file stays open. Threads may share a checkpoint. What is wrong with the files throws `file_error`.
class checkpoint {
 public:
  /// `path` is a model's folder, a file of weights, or an index of shards whose name ends in .json.
  explicit checkpoint(const std::filesystem::path& path) {
    const std::filesystem::path given = absolute_path(path);
    const bool is_model_folder = detail::is_folder(given);
    source_ = is_model_folder ? detail::weights_in(given) : given;
    if (detail::is_index(source_)) {
      // Transformers seeks the shards in the model's folder, even if config.json names an index further down.
      index_ = detail::read_shard_index(detail::read_json(source_, detail::checkpoint_json),
                                        is_model_folder ? given : given.parent_path());
      return;
    }
    index_.shards = {source_};
    if (detail::is_pickle(source_)) {
      detail::regular_file_size(source_);  // it must be there, though it is not read
      return;
    }
    for (const tensor_info& tensor : header_of(source_).tensors) index_.names.push_back(tensor.name);
    index_.shard_of_name.resize(index_.names.size());
  }

  /// The files of weights, sorted. They need not all be there.
  [[nodiscard]] const std::vector<std::filesystem::path>& shards() const { return index_.shards; }

  /// Whether the weights are PyTorch's pickles. Their shards and what their index names can be listed, but not read.
  [[nodiscard]] bool is_pickled() const { return std::ranges::any_of(shards(), detail::is_pickle); }

  /// The names of the tensors, sorted.
  [[nodiscard]] const std::vector<std::string>& names() const {
    if (detail::is_pickle(source_)) detail::refuse_pickle(source_.string());
    return index_.names;
  }

  [[nodiscard]] bool contains(std::string_view name) const { return std::ranges::binary_search(names(), name); }

  [[nodiscard]] const std::filesystem::path& shard_of(std::string_view name) const {
    const auto found = std::ranges::lower_bound(names(), name);
    if (found == names().end() || *found != name) refuse_unknown(name);
    return shards()[index_.shard_of_name[static_cast<std::size_t>(found - names().begin())]];
  }

  [[nodiscard]] tensor_info info(std::string_view name) const {
    const std::filesystem::path& shard = shard_of(name);
    const std::vector<tensor_info>& tensors = header_of(shard).tensors;
    const auto found = std::ranges::lower_bound(tensors, name, {}, &tensor_info::name);
    if (found == tensors.end() || found->name != name) {
      detail::refuse_file(shard.string(), "it lacks the tensor ", detail::excerpt_of(name),
                          ", which the weight_map of ", source_.filename().string(), " puts there");
    }
    return *found;
  }

  /// The result may outlive the checkpoint. Its pages are read as they are touched, unless the file has left it
  /// unaligned: then it is copied at once.
  [[nodiscard]] mapped_tensor map(std::string_view name) const {
    const tensor_info tensor = info(name);
    const std::filesystem::path& shard = shard_of(name);
    const detail::open_file file(shard);
    if (file.version() != header_of(shard).version) {
      detail::refuse_file(file.name(), "it has changed since its header was read; open the checkpoint again");
    }
    const int alignment = (size_in_bits(tensor.type) + 7) / 8;
    return {tensor, file.map(tensor.offset, static_cast<std::size_t>(tensor.size_bytes()), alignment),
            detail::scale_of(tensor, names())};
  }

 private:
  struct header {
    detail::file_version version;
    std::vector<tensor_info> tensors;
  };

  struct header_cache {
    std::mutex mutex;
    std::map<std::filesystem::path, header> headers;
  };

  /// Absolute, because shards are opened later, perhaps from another working directory. Links are left as they are.
  static std::filesystem::path absolute_path(const std::filesystem::path& path) {
    std::error_code error;
    std::filesystem::path absolute = std::filesystem::absolute(path, error);
    if (error) detail::refuse_file("\"" + path.string() + "\"", "it is no path: ", error.message());
    return absolute;
  }

  [[nodiscard]] const header& header_of(const std::filesystem::path& shard) const {
    if (detail::is_pickle(shard)) detail::refuse_pickle(shard.string());
    const std::scoped_lock lock(cache_->mutex);
    if (const auto known = cache_->headers.find(shard); known != cache_->headers.end()) return known->second;
    const detail::open_file file(shard);
    return cache_->headers.emplace(shard, header{file.version(), detail::read_safetensors_header(file)}).first->second;
  }

  /// Checkpoints of one model often differ in a prefix, such as `model.` or `transformer.`.
  [[noreturn]] void refuse_unknown(std::string_view name) const {
    const auto alike = std::ranges::find_if(names(), [&](std::string_view known) {
      return !name.empty() && !known.empty() && (known.ends_with(name) || name.ends_with(known));
    });
    detail::refuse_file(source_.string(), "there is no tensor \"", detail::excerpt_of(name), "\" among its ",
                        names().size(),
                        alike == names().end() ? "" : "; it has \"" + detail::excerpt_of(*alike) + "\"");
  }

  std::filesystem::path source_;
  detail::shard_index index_;
  std::shared_ptr<header_cache> cache_ = std::make_shared<header_cache>();
};

}  // namespace llmkit
