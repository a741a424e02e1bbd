// llmkit-real-model settings|tensors|perplexity PATH: prints what llmkit makes of a model's files, for check.py.
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iostream>
#include <llmkit/decode.hpp>
#include <llmkit/io.hpp>
#include <llmkit/sampling.hpp>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

namespace {

namespace lk = llmkit;
using json = nlohmann::json;

void print_settings(const std::filesystem::path& folder) {
  const lk::generation_config config = lk::read_generation_config(folder);
  std::cout << json{{"do_sample", config.do_sample}, {"end_tokens", config.end_tokens}} << '\n';
}

/// For each tensor, a line of JSON and then its bytes.
void print_tensors(const lk::checkpoint& model) {
  for (const std::string& name : model.names()) {
    const lk::mapped_tensor tensor = model.map(name);
    const lk::tensor_info& info = tensor.info();
    std::cout << json{{"name", name},
                      {"type", lk::name_of(info.type)},
                      {"shape", info.shape},
                      {"bytes", info.size_bytes()}}
              << '\n';
    std::cout.write(reinterpret_cast<const char*>(tensor.bytes().data()), info.size_bytes());
  }
}

/// A row for each index but the last.
template <class T>
auto rows_of(const lk::mapped_tensor& tensor) {
  const lk::tensor_info& info = tensor.info();
  if (info.shape.empty() || info.size() == 0) throw std::invalid_argument(info.name + " has no rows");
  return lk::rows(tensor.values<T>(), info.size() / info.shape.back(), info.shape.back());
}

/// `batch` has `logits`, `labels` and perhaps an `attention_mask`.
void print_perplexity(const lk::checkpoint& batch) {
  const lk::mapped_tensor logits = batch.map("logits");
  const lk::mapped_tensor labels = batch.map("labels");
  lk::cpu on;
  lk::perplexity_sum sum;
  if (batch.contains("attention_mask")) {
    const lk::mapped_tensor mask = batch.map("attention_mask");
    lk::add_to_perplexity(on, lk::chain(), rows_of<float>(logits), rows_of<std::int64_t>(labels),
                          rows_of<std::int64_t>(mask), &sum);
  } else {
    lk::add_to_perplexity(on, lk::chain(), rows_of<float>(logits), rows_of<std::int64_t>(labels), &sum);
  }
  std::cout << json{{"perplexity", sum.perplexity()}, {"tokens", sum.tokens}} << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string command = argc == 3 ? argv[1] : "";
  if (command == "settings") {
    print_settings(argv[2]);
  } else if (command == "tensors") {
    print_tensors(lk::checkpoint(argv[2]));
  } else if (command == "perplexity") {
    print_perplexity(lk::checkpoint(argv[2]));
  } else {
    throw std::invalid_argument("usage: llmkit-real-model settings|tensors|perplexity PATH");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
