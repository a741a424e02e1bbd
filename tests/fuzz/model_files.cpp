// The readers of a model's JSON files throw nothing but `file_error`, and an index leads to no file outside its folder.
#include <algorithm>
#include <filesystem>
#include <llmkit/io/read_generation_config.hpp>
#include <llmkit/io/read_router_config.hpp>
#include <llmkit/io/shard_index.hpp>
#include <string_view>

#include "fuzz/target.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;

void check_index(std::string_view input) {
  const auto index = lk::detail::read_shard_index(lk::detail::parse_json(input, "index.json"), "/models/one");
  for (const std::size_t shard : index.shard_of_name) {
    require(index.shards.at(shard).lexically_normal().string().starts_with("/models/one/"));
  }
}

void check_router(const lk::router_config& router) {
  require(router.k >= 1 && router.k <= router.experts && router.experts <= lk::max_width);
  require(std::ranges::is_sorted(router.dense_layers));
  require(router.layers == 0 || router.dense_layers.empty() || router.dense_layers.back() < router.layers);
}

void attempt(auto read) {
  try {
    static_cast<void>(read());
  } catch (const lk::file_error& error) {
    check_message(error);
  }
}

}  // namespace

void try_input(std::string_view input) {
  attempt([&] { return lk::parse_generation_config(input); });
  attempt([&] { check_router(lk::parse_router_config(input)); });
  attempt([&] { check_index(input); });
}

}  // namespace llmkit_test
