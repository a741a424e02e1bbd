// Prints what a Hugging Face model folder asks for. Try it on examples/tiny_model.
#include <algorithm>
#include <array>
#include <filesystem>
#include <iostream>
#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>
#include <vector>

namespace lk = llmkit;

void print_list(const char* title, const auto& items) {
  std::cout << title << ':';
  for (const auto& item : items) std::cout << ' ' << item;
  std::cout << (items.empty() ? " none\n" : "\n");
}

void print_sampler(const std::filesystem::path& folder) {
  lk::generation_config config = lk::read_generation_config(folder);
  print_list("not honoured", config.unhonoured_keys);
  config.unhonoured_keys.clear();  // go on without them; the sampler would refuse to

  lk::cpu on;                          // with a gpu, the sampler's lists go to device memory
  const std::array<int, 16> tokens{};  // a decode loop's table of tokens
  const lk::model_sampler sampler(on, config, {.tokens = tokens, .length = 0});
  std::cout << "sampler: " << lk::to_string(sampler.chain()) << '\n';

  print_list("end tokens", config.end_tokens);
  print_list("stop strings", config.stop_strings);
  constexpr int no_limit = lk::generation_config::no_limit;
  if (config.max_length != no_limit) std::cout << "limit: " << config.max_length << " tokens with the prompt\n";
  if (config.max_new_tokens != no_limit) std::cout << "limit: " << config.max_new_tokens << " new tokens\n";
}

void print_router(const std::filesystem::path& folder) {
  const lk::router_config router = lk::read_router_config(folder);
  const std::vector<float> correction(router.needs_bias ? router.experts : 0);  // each layer has its own; see below
  const std::vector<float> factors(router.factor_tensor.empty() ? 0 : router.experts);
  std::cout << "router: " << lk::to_string(router.chain(correction, factors)) << '\n';
  std::cout << "experts: " << router.k << " of " << router.experts << '\n';
  std::cout << "shared experts: " << router.shared_experts << '\n';
  print_list("dense layers", router.dense_layers);
  if (!router.hash_layers.empty()) print_list("layers that route by table", router.hash_layers);
}

void print_checkpoint(const std::filesystem::path& folder) {
  const lk::checkpoint weights(folder);
  std::cout << "shards: " << weights.shards().size() << '\n';
  std::cout << "tensors: " << weights.names().size() << '\n';

  // To route with a layer's tensors, make an lk::model_router(on, router, weights, layer).
  const lk::router_config router = lk::read_router_config(folder);
  int layer = router.layers - 1;
  while (std::ranges::binary_search(router.dense_layers, layer)) --layer;
  if (layer < 0) return;
  const lk::router_tensors last = lk::read_router_tensors(router, weights, layer);
  if (!last.correction.empty()) print_list("the last router's bias", last.correction);
  if (!last.factors.empty()) print_list("the last router's factors", last.factors);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: 13_model_folder FOLDER\n";
    return 2;
  }
  bool read_any = false;
  for (const auto print : {print_sampler, print_router, print_checkpoint}) {
    try {
      print(argv[1]);
      read_any = true;
    } catch (const lk::file_error& error) {  // a dense model has no router, and a folder may lack its weights
      std::cerr << error.what() << '\n';
    }
  }
  return read_any ? 0 : 1;
}
