// Prints what a Hugging Face model folder asks for. Try it on examples/tiny_model.
#include <array>
#include <filesystem>
#include <iostream>
#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>
#include <string>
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
  std::cout << "router: " << lk::to_string(router.chain(correction)) << '\n';
  std::cout << "experts: " << router.k << " of " << router.experts << '\n';
  if (!router.hash_layers.empty()) print_list("layers that route by table", router.hash_layers);
}

void print_checkpoint(const std::filesystem::path& folder) {
  const lk::checkpoint weights(folder);
  std::cout << "shards: " << weights.shards().size() << '\n';
  const std::vector<std::string>& names = weights.names();
  std::cout << "tensors: " << names.size() << '\n';
  for (const std::string& name : names) {
    if (name.ends_with("e_score_correction_bias")) return print_list(name.c_str(), weights.map(name).to_floats());
  }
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
