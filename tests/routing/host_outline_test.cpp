// A router that is put together at run time is only as fast as its preset if it fits an outline.
#include <doctest/doctest.h>

#include <array>
#include <initializer_list>
#include <llmkit/routing.hpp>

namespace llmkit_test {
namespace {

namespace lk = llmkit;

bool fits_outline(const lk::dynamic_chain& chain) {
  lk::detail::router_array stages;
  REQUIRE(stages.append_all(chain));
  return lk::detail::fitted_router(stages).outline.size() == 1;
}

}  // namespace

TEST_CASE("every preset fits an outline, and a chain with a stage more or less does not") {
  namespace routers = lk::routers;
  const std::array<float, 384> bias{};
  const std::array<int, 6> experts{};
  for (const lk::dynamic_chain& preset : std::initializer_list<lk::dynamic_chain>{
           routers::deepseek_v2(), routers::deepseek_v3(bias), routers::deepseek_v4(bias),
           routers::deepseek_v4_by_table(experts), routers::kimi_k2(bias), routers::glm_4_5(bias), routers::qwen3_moe(),
           routers::mixtral(), routers::gpt_oss(), routers::llama4(), routers::gemma4(bias), routers::ernie_4_5(bias),
           routers::phimoe()}) {
    CHECK(fits_outline(preset));
    CHECK_FALSE(fits_outline(preset | lk::top_p(0.5f)));
    CHECK_FALSE(fits_outline(lk::temperature(2) | preset));
  }
  CHECK(fits_outline(lk::softmax() | lk::top_k(8) | lk::normalize()));
  CHECK_FALSE(fits_outline(lk::softmax() | lk::normalize()));
  CHECK_FALSE(fits_outline({}));
}

}  // namespace llmkit_test
