// The readers compile under nvcc, beside the rest of the library. It needs no GPU.
#include <doctest/doctest.h>

#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>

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

}  // namespace llmkit_test
