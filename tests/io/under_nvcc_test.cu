// The readers compile under nvcc, beside the rest of the library and with PyTorch's macros. It needs no GPU.
#define __CUDA_NO_HALF_CONVERSIONS__      // NOLINT
#define __CUDA_NO_BFLOAT16_CONVERSIONS__  // NOLINT

#include <doctest/doctest.h>

#include <cstdint>
#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>
#include <vector>

#include "io/checkpoints/writing.hpp"
#include "support/temporary_folder.hpp"

namespace llmkit_test {

namespace lk = llmkit;

TEST_CASE("configs under nvcc") {
  lk::cpu on;
  const lk::model_sampler sampler(on, lk::parse_generation_config(R"({"do_sample": true, "suppress_tokens": [1]})"));
  CHECK(lk::to_string(sampler.chain()) == "ban($ids) | top_k(50)");

  const auto router =
      lk::parse_router_config(R"({"model_type": "llama4", "num_experts": 4, "num_experts_per_tok": 1})");
  CHECK(lk::to_string(router.chain()) == "top_k(1) | sigmoid()");
}

TEST_CASE("a checkpoint under nvcc") {
  const temporary_folder folder;
  folder.write("model.safetensors", one_tensor("bias", "BF16", "2", bytes_of<std::uint16_t>({0x3F80, 0xC000})));
  CHECK(lk::checkpoint(folder.path()).map("bias").to_floats() == std::vector{1.0f, -2.0f});
}

}  // namespace llmkit_test
