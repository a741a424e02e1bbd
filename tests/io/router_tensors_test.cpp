#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <llmkit/io/model_router.hpp>
#include <llmkit/routing.hpp>
#include <string>
#include <vector>

#include "io/bad_file.hpp"
#include "io/checkpoints/writing.hpp"
#include "io/router_checks.hpp"
#include "support/refusal.hpp"
#include "support/temporary_folder.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

using floats = std::vector<float>;

struct stored_tensor {
  std::string name;
  std::string data = bytes_of<float>({1, 2});
  std::string shape = "2";
  std::string type = "F32";
};

lk::router_tensors read(const lk::router_config& config, int layer, const std::vector<stored_tensor>& tensors) {
  std::string entries;
  std::string data;
  for (const stored_tensor& each : tensors) {
    entries += (entries.empty() ? "" : ",") +
               entry(each.name, each.type, each.shape, text(data.size(), ",", data.size() + each.data.size()));
    data += each.data;
  }
  const temporary_folder folder;
  return lk::read_router_tensors(config, lk::checkpoint(folder.write("model.safetensors", safetensors(entries, data))),
                                 layer);
}

TEST_CASE("a layer's bias is found under any prefix, and not in another layer or in the drafter") {
  const lk::router_config config = router_of("nemotron_h", 2, 1);
  const std::string ending = ".mixer.gate.e_score_correction_bias";
  const std::string other = bytes_of<float>({7, 7});
  for (const std::string prefix : {"", "backbone.", "language_model.model."}) {
    const std::vector<stored_tensor> tensors{{text(prefix, "layers.1", ending)},
                                             {text(prefix, "layers.11", ending), other},
                                             {"mtp.layers.1" + ending, other},
                                             {text(prefix, "audio_layers.1", ending), other}};
    CHECK(read(config, 1, tensors).correction == floats{1, 2});
  }
  CHECK(read(config, 1, {{"language_model.model.blocks.1" + ending}}).correction == floats{1, 2});
  CHECK_BAD_FILE("no tensor's name ends in layers.2.mixer.gate.e_score", read(config, 2, {{"layers.1" + ending}}));
  CHECK_BAD_FILE("both a.layers.1.", read(config, 1, {{"a.layers.1" + ending}, {"b.layers.1" + ending}}));
}

TEST_CASE("DeepSeek-V4 has a table or a bias, in its makers' spelling or in that of Transformers") {
  const lk::router_config config = router_of("deepseek_v4", 2, 1, R"("num_hash_layers": 1)");
  CHECK(config.bias_tensor == "ffn.gate.bias");
  const std::string table = bytes_of<std::int64_t>({1, 0, 1});
  for (const auto& tensors : {
           std::vector<stored_tensor>{{"layers.0.ffn.gate.tid2eid", table, "3,1", "I64"}, {"layers.1.ffn.gate.bias"}},
           std::vector<stored_tensor>{{"model.layers.0.mlp.gate.tid2eid", table, "3,1", "I64"},
                                      {"model.layers.1.mlp.gate.e_score_correction_bias"}},
       }) {
    CHECK(read(config, 0, tensors).table == std::vector{1, 0, 1});
    CHECK(read(config, 0, tensors).correction.empty());
    CHECK(read(config, 1, tensors).correction == floats{1, 2});
  }

  lk::cpu on;
  const lk::model_router hashed(on, config, {.table = {1, 0, 1}});
  CHECK_REFUSED("call chain(token_ids)", lk::chain(hashed.chain()));
}

TEST_CASE("factors, a second bias for images, and shared experts that the router weighs") {
  const stored_tensor halves{"model.layers.0.router.per_expert_scale", bytes_of<std::uint16_t>({0x3F80, 0x3F00}), "2",
                             "BF16"};
  CHECK(read(router_of("diffusion_gemma", 2, 1), 0, {halves}).factors == floats{1, 0.5f});

  const stored_tensor both{"model.layers.1.mlp.moe_statics.e_score_correction_bias", bytes_of<float>({1, 2, 3, 4}),
                           "2,2"};
  const std::vector<stored_tensor> apart{
      {"layers.1.mlp.text_moe.gate.moe_statics.e_score_correction_bias"},
      {"layers.1.mlp.vision_moe.gate.moe_statics.e_score_correction_bias", bytes_of<float>({3, 4})}};
  for (const auto& tensors : {std::vector{both}, apart}) {
    const lk::router_tensors ernie = read(router_of("ernie4_5_vl_moe", 2, 1), 1, tensors);
    CHECK(ernie.correction == floats{1, 2});
    CHECK(ernie.image_correction == floats{3, 4});
  }

  const lk::router_tensors inkling =
      read(router_of("inkling_text", 2, 1, R"("n_shared_experts": 1)"), 0,
           {{"llm.layers.0.mlp.gate.bias"}, {"llm.layers.0.mlp.gate.global_scale", bytes_of<float>({5}), "1"}});
  CHECK(inkling.correction == floats{1, 2, 1e30f});
  CHECK(inkling.factors == floats{5, 5, 5});
}

TEST_CASE("a tensor that does not fit its config is refused") {
  const auto bias = [](int experts, const std::string& data) {
    return read(router_of("glm4_moe", experts, 1), 1, {{"layers.1.mlp.gate.e_score_correction_bias", data}});
  };
  CHECK_BAD_FILE("has 2 elements; by its config it must have 3", bias(3, bytes_of<float>({1, 2})));
  CHECK_BAD_FILE("has an element that is not finite", bias(2, bytes_of<float>({1, NAN})));
  const auto table = [](const std::string& shape, std::int32_t last) {
    return read(router_of("deepseek_v4", 4, 2), 0, {{"layers.0.ffn.gate.tid2eid", bytes_of({0, last}), shape, "I32"}});
  };
  CHECK_BAD_FILE("must have a row of 2 experts for each token", table("2,1", 1));
  CHECK_BAD_FILE("holds 4; it must hold experts from 0 to 3", table("1,2", 4));
  CHECK_BAD_FILE("holds -1", table("1,2", -1));
}

TEST_CASE("a layer must have a router, which need not have tensors") {
  const lk::router_config config = router_of("qwen3_moe", 2, 1, R"("num_hidden_layers": 3, "mlp_only_layers": [1])");
  CHECK(read(config, 2, {{"other"}}).correction.empty());
  CHECK_REFUSED("layer 1 of qwen3_moe is one of its dense_layers", read(config, 1, {{"other"}}));
  CHECK_REFUSED("layer is 3; the model has 3", read(config, 3, {{"other"}}));
  CHECK_REFUSED("layer is -1", read(config, -1, {{"other"}}));
}

}  // namespace
}  // namespace llmkit_test
