// Reads from a checkpoint what one layer's router needs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/io/checkpoint.hpp>
#include <llmkit/io/router_config.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit {

/// On the host. What the layer does not have is empty.
struct router_tensors {
  std::vector<float> correction = {};        ///< For `router_config::chain`.
  std::vector<float> factors = {};           ///< For `router_config::chain`.
  std::vector<std::int32_t> table = {};      ///< Of a hash layer: `k` experts for each token id.
  std::vector<float> image_correction = {};  ///< In place of `correction`, where the model `has_image_experts`.
};

namespace detail {

/// Gives a tensor's elements, if they fit the config.
class router_tensor {
 public:
  router_tensor(const checkpoint& model, const std::string& name)
      : tensor_(model.map(name)), file_(model.shard_of(name).string()) {}

  [[nodiscard]] const tensor_info& info() const { return tensor_.info(); }

  [[nodiscard]] std::vector<float> floats(std::int64_t count) const {
    if (info().size() != count) refuse_it("has ", info().size(), " elements; by its config it must have ", count);
    std::vector<float> values = tensor_.to_floats();
    if (!std::ranges::all_of(values, is_finite)) refuse_it("has an element that is not finite");
    return values;
  }

  [[nodiscard]] std::vector<std::int32_t> table(int experts, int k) const {
    if (info().shape.size() != 2 || info().shape[0] == 0 || info().shape[1] != k) {
      refuse_it("must have a row of ", k, " experts for each token");
    }
    std::vector<std::int32_t> ids;
    ids.reserve(static_cast<std::size_t>(info().size()));
    for (const float id : floats(info().size())) {
      if (id < 0 || id >= static_cast<float>(experts) || id != std::trunc(id)) {
        refuse_it("holds ", id, "; it must hold experts from 0 to ", experts - 1);
      }
      ids.push_back(static_cast<std::int32_t>(id));
    }
    return ids;
  }

 private:
  template <class... Pieces>
  [[noreturn]] void refuse_it(const Pieces&... pieces) const {
    refuse_file(file_, "the tensor ", excerpt_of(info().name), " ", pieces...);
  }

  mapped_tensor tensor_;
  std::string file_;
};

/// Finds a layer's tensors by how their names end.
class checkpoint_layer {
 public:
  checkpoint_layer(const checkpoint& model, int layer) : model_(model), layer_(layer) {}

  [[nodiscard]] bool has(std::string_view ending) const { return !find(ending).empty(); }

  /// `ending` is as the model's makers spell it. Transformers may save it under a name of its own, with `other_ending`.
  [[nodiscard]] router_tensor tensor(std::string_view ending, std::string_view other_ending = {}) const {
    std::string name = find(ending);
    if (name.empty() && !other_ending.empty()) name = find(other_ending);
    if (name.empty()) refuse("no tensor's name ends in layers.", layer_, ".", ending);
    return {model_, name};
  }

 private:
  /// The name of the layer's tensor that ends so, or an empty one.
  [[nodiscard]] std::string find(std::string_view ending) const {
    const std::string last_parts = text_of(".", ending);
    std::string found;
    for (const std::string& name : model_.names()) {
      if (!name.ends_with(last_parts) || !is_in_layer(name)) continue;
      if (!found.empty()) refuse("both ", excerpt_of(found), " and ", excerpt_of(name), " may be the router's tensor");
      found = name;
    }
    return found;
  }

  /// Checkpoints differ in what comes before "layers.", and Transformers saves those of Kimi K2.5 as "blocks.". A
  /// model's drafter, under "mtp", counts its own layers from 0.
  [[nodiscard]] bool is_in_layer(const std::string& name) const {
    const std::string dotted = "." + name;
    const auto start_of = [&](const char* list) { return dotted.find(text_of(list, layer_, ".")); };
    return std::min(start_of(".layers."), start_of(".blocks.")) < dotted.find(".mtp");
  }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    refuse_file(model_.shards().empty() ? "the checkpoint" : model_.shards().front().parent_path().string(), pieces...);
  }

  const checkpoint& model_;
  int layer_;
};

inline void read_corrections(const router_config& config, const checkpoint_layer& layer, router_tensors& into) {
  const int weighed = config.shared_weighted_by == shared_weighting::router ? config.shared_experts : 0;
  const int biased = config.experts - weighed;
  if (!config.has_image_experts) {
    into.correction = layer.tensor(config.bias_tensor, "e_score_correction_bias").floats(biased);
  } else if (const char* for_text = "text_moe.gate.moe_statics.e_score_correction_bias"; layer.has(for_text)) {
    // Transformers has split the tensor's two rows.
    into.correction = layer.tensor(for_text).floats(biased);
    into.image_correction = layer.tensor("vision_moe.gate.moe_statics.e_score_correction_bias").floats(biased);
  } else {
    into.correction = layer.tensor(config.bias_tensor).floats(std::int64_t{2} * biased);
    into.image_correction.assign(into.correction.begin() + biased, into.correction.end());
  }
  // With this bias, the shared experts that the router weighs are chosen before all others.
  constexpr float always_chosen = 1e30f;
  into.correction.resize(static_cast<std::size_t>(config.experts), always_chosen);
}

}  // namespace detail

/// Opens only the shards that hold them. It throws `usage_error` for a layer that has no router, and `file_error` for a
/// tensor that is missing or does not fit the config.
inline router_tensors read_router_tensors(const router_config& config, const checkpoint& model, int layer) {
  if (layer < 0 || (config.layers > 0 && layer >= config.layers)) {
    detail::refuse("layer is ", layer, "; the model has ", config.layers, ", counted from 0");
  }
  const auto is_among = [&](const std::vector<int>& layers) {
    return std::ranges::find(layers, layer) != layers.end();
  };
  if (is_among(config.dense_layers)) {
    detail::refuse("layer ", layer, " of ", config.model_type, " is one of its dense_layers, and has no router");
  }

  const detail::checkpoint_layer stored(model, layer);
  router_tensors tensors;
  if (is_among(config.hash_layers)) {
    tensors.table = stored.tensor(config.table_tensor, "tid2eid").table(config.experts, config.k);
  } else if (config.needs_bias) {
    detail::read_corrections(config, stored, tensors);
  }
  if (!config.factor_tensor.empty()) {
    const detail::router_tensor tensor = stored.tensor(config.factor_tensor);
    tensors.factors = tensor.floats(tensor.info().size() == 1 ? 1 : config.experts);
    const float first = tensors.factors.front();  // one factor stands for all
    tensors.factors.resize(static_cast<std::size_t>(config.experts), first);
  }
  return tensors;
}

}  // namespace llmkit
