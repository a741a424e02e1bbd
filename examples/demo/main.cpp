// Samples from real GPT-2 logits, or from the user's own, with a chain put together from the command line.
#include <exception>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "chain.hpp"
#include "labels.hpp"
#include "npy.hpp"
#include "options.hpp"
#include "report.hpp"
#include "results.hpp"

namespace demo {
namespace {

gpu_search choose_gpu(processor wanted) {
  if (wanted == processor::cpu) return {.found = false, .description = "--on cpu"};
  gpu_search gpu = find_gpu();
  if (wanted == processor::gpu && !gpu.found) throw std::runtime_error("cannot run on a GPU: " + gpu.description);
  return gpu;
}

void show(const options& chosen) {
  const std::string chain = chain_as_printed(chosen);
  const std::filesystem::path data = LLMKIT_DEMO_DATA;
  const npy::array logits = npy::read(chosen.file.value_or(data / "gpt2_logits.npy"));
  const labels names = chosen.file ? labels() : read_gpt2_labels(data);

  const gpu_search gpu = choose_gpu(chosen.on);
  const std::vector<float> scores = scores_left(chosen, logits);
  const results found = gpu.found ? run_on_gpu(chosen, logits) : run_on_cpu(chosen, logits);

  std::cout << "Running on the " << (gpu.found ? "GPU" : "CPU") << " (" << gpu.description << ")\n"
            << "Logits: " << logits.rows() << " x " << logits.width() << ", from "
            << (chosen.file ? chosen.file->string() : "GPT-2") << "\n"
            << "Chain:  " << chain << "\n";
  print_odd_values(logits);
  print_rows(logits, scores, found, names, chosen.entries_shown);
  if (logits.rows() > chosen.rows_shown) std::cout << "\nThe other rows are not shown; see --rows.\n";
  std::cout << "\nSampling the whole batch takes " << std::fixed << std::setprecision(1) << found.microseconds_per_call
            << " us a call, " << (gpu.found ? "launch included" : "on one core") << ".\n";
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) try {
  const demo::options chosen = demo::parse_options(std::vector<std::string_view>(argv + 1, argv + argc));
  if (chosen.help) {
    std::cout << demo::usage();
  } else {
    demo::show(chosen);
  }
} catch (const std::exception& error) {
  std::cerr << "llmkit-demo: " << error.what() << "\n";
  return 1;
}
