// How a mixture-of-experts model routes, and the chain that does so.
#pragma once

#include <llmkit/core/errors.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <optional>
#include <string>
#include <vector>

namespace llmkit {

/// The stage that turns a gate's logits into scores.
enum class gate_function { softmax, sigmoid, sqrt_softplus, sparse_mixer };

/// Where the weight of a shared expert comes from.
enum class shared_weighting {
  constant,  ///< It is `router_config::shared_weight`.
  own_gate,  ///< It is the sigmoid of another gate's logit, which is left to the caller.
  router,    ///< They are the last of the `experts`, and every token has them among its `k`.
};

/// The router of a config.json, as plain values on the host. With a published model's numbers, its chains are the
/// presets in `routers`.
struct router_config {
  std::string model_type = {};
  int experts = 0;  ///< The width of the gate's logits.
  int k = 0;        ///< The ids that a token gets.

  gate_function gate = gate_function::softmax;
  bool gate_after_top_k = false;
  bool needs_bias = false;  ///< Whether each layer chooses with its `bias_tensor`.
  group_choice groups = {};
  bool normalize = false;
  float scale = 1;  ///< With any factor that the model applies to the sum of the routed experts.

  /// The layers, from 0, that have a table of experts for each token id in place of a bias.
  std::vector<int> hash_layers = {};

  float logit_scale = 1;
  float logit_cap = 0;
  float jitter = detail::sparse_mixer_stage::usual_jitter;
  float epsilon = detail::normalize_stage::usual_epsilon;
  std::optional<float> min_sum = {};  ///< A floor under the normalising sum, in place of `epsilon`.

  /// How the names of a layer's tensors end, after "layers.N.". They are empty where the model has no such tensor.
  std::string bias_tensor = {};
  std::string factor_tensor = {};
  std::string table_tensor = {};

  int layers = 0;                      ///< 0 if the file does not say.
  std::vector<int> dense_layers = {};  ///< Those that have no router, in order.

  int shared_experts = 0;
  shared_weighting shared_weighted_by = shared_weighting::constant;
  float shared_weight = 1;

  int identity_experts = 0;        ///< So many of the last `experts` give their input back.
  int skip_experts = 0;            ///< So many of the last `experts` give nothing.
  bool has_image_experts = false;  ///< Whether image tokens have a gate, a bias and experts of their own.

  /// One layer's router. It points at `correction` if the model `needs_bias`, and at `factors` if it has a
  /// `factor_tensor`. Each has a float for each of the `experts`, as `read_router_tensors` gives them.
  [[nodiscard]] dynamic_chain chain(const bias_values& correction = value_list(),
                                    const bias_values& factors = value_list()) const {
    require_given(correction, needs_bias, "correction bias", bias_tensor);
    require_given(factors, !factor_tensor.empty(), "factors", factor_tensor);

    dynamic_chain choice;
    if (needs_bias) choice |= bias(correction);
    if (groups.keep != groups.groups) choice |= top_groups(groups);
    choice |= top_k(k);
    if (factor_tensor.empty()) return weighing(needs_bias ? dynamic_chain(choose_by(choice)) : choice);
    return weighing(choose_by(choice)) | scale_each(factors);  // the factors do not change the experts' order
  }

  /// The router of one of the `hash_layers`. `chosen` is `per_row(table, token_ids)`, for the layer's `table_tensor`.
  [[nodiscard]] dynamic_chain chain_by_table(const id_list& chosen) const {
    if (hash_layers.empty()) detail::refuse("the router of ", model_type, " has no hash layers");
    return weighing(choose_by(pick(chosen) | top_k(k)));
  }

 private:
  void require_given(const bias_values& values, bool is_needed, const char* what, const std::string& tensor) const {
    const bool is_given = values.width() > 0;
    if (is_given && !is_needed) detail::refuse("the router of ", model_type, " takes no ", what);
    if (is_needed && !is_given) {
      detail::refuse("the router of ", model_type, " needs its ", what, tensor.empty() ? "" : ", from ", tensor);
    }
  }

  [[nodiscard]] dynamic_chain gate_stage() const {
    if (gate == gate_function::sigmoid) return sigmoid();
    if (gate == gate_function::sqrt_softplus) return sqrt_softplus();
    if (gate == gate_function::sparse_mixer) return sparse_mixer(jitter);
    return softmax();
  }

  [[nodiscard]] dynamic_chain weighing(const dynamic_chain& choice) const {
    dynamic_chain router;
    if (logit_scale != 1) router |= llmkit::scale(logit_scale);
    if (logit_cap != 0) router |= softcap(logit_cap);
    router |= gate_after_top_k ? choice | gate_stage() : gate_stage() | choice;
    if (normalize) router |= min_sum ? dynamic_chain(clamped_normalize(*min_sum)) : llmkit::normalize(epsilon);
    if (scale != 1) router |= llmkit::scale(scale);
    return router;
  }
};

}  // namespace llmkit
