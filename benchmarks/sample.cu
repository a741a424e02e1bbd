// Times `sample` and `apply` through the public API. The targets are for an H100.
#include <cuda_bf16.h>

#include <charconv>
#include <cstdio>
#include <exception>
#include <llmkit/llmkit.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "npy.hpp"
#include "table.cuh"

namespace lk = llmkit;

namespace {

using bench::shape;

constexpr const char* usage =
    "usage: llmkit-bench [--only TEXT] [--splits N] [--logits FILE.npy]\n"
    "  --only    run the cases whose name contains TEXT\n"
    "  --splits  for tuning: read each row with N blocks (1 to 32), where the batch allows it\n"
    "  --logits  the rows for the cases on real logits\n";

struct options {
  std::string only;
  int splits = 0;
  std::string logits = LLMKIT_REAL_LOGITS;
};

options parse(const std::vector<std::string_view>& arguments) {
  options chosen;
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const std::string flag(arguments[i]);
    if (flag != "--only" && flag != "--splits" && flag != "--logits") {
      throw std::invalid_argument("unknown argument '" + flag + "'; try --help");
    }
    if (i + 1 == arguments.size()) throw std::invalid_argument(flag + " needs a value");
    const std::string_view value = arguments[i + 1];
    if (flag == "--only") {
      chosen.only = value;
    } else if (flag == "--logits") {
      chosen.logits = value;
    } else {
      const char* end = std::to_address(value.end());
      const bool is_number = std::from_chars(std::to_address(value.begin()), end, chosen.splits).ptr == end;
      if (!is_number || chosen.splits < 1 || chosen.splits > lk::detail::max_splits) {
        throw std::invalid_argument("--splits is '" + std::string(value) + "'; it must be 1 to 32");
      }
    }
  }
  return chosen;
}

void run_cases(bench::table& table, int real_width) {
  constexpr auto most_rows = static_cast<std::size_t>(bench::batches.back());
  const auto tokens = bench::allocate<int>(most_rows);
  const auto logprobs = bench::allocate<float>(most_rows);
  const auto sampling = [&](const auto& chain, bool with_logprobs = false) {
    lk::sample_outputs out{.tokens = tokens.get()};
    if (with_logprobs) out.logprobs = logprobs.get();
    return [=](lk::gpu& on, const auto& logits, int step) { lk::sample(on, chain, logits, {1234, step}, out); };
  };

  const auto heat = lk::temperature(0.8f);
  const auto usual = heat | lk::top_k(50) | lk::top_p(0.9f);
  const auto nucleus = heat | lk::top_p(0.9f);
  const bench::figures usual_target{9, 19, 54, 190};
  table.time<float>({"temperature, top-k, top-p", usual_target}, sampling(usual));
  table.time<float>({"top-k chain, clustered", {12, 23, 58, 195}, shape::clustered}, sampling(usual));
  table.time<__nv_bfloat16>({"top-k chain, bfloat16", {9, 14.5f, 33, 105}}, sampling(usual));
  table.time<float>({"greedy", {4.5f, 15.5f, 48, 178}}, sampling(lk::temperature(0)));
  table.time<float>({"temperature alone", {8, 20, 56, 188}}, sampling(heat));
  table.time<float>({"temperature, min-p", {8, 20, 56, 188}}, sampling(heat | lk::min_p(0.05f)));
  table.time<float>({"temperature, top-p", {13, 31, 72, 220}}, sampling(nucleus));
  table.time<float>({"temperature, top-p, flat", {20, 75, 140, 400}, shape::flat}, sampling(nucleus));

  // No shape of row may fall off a cliff.
  bench::figures cliff = usual_target;
  for (float& limit : cliff) limit *= 6;
  const auto large_k = heat | lk::top_k(5000) | lk::top_p(0.9f);
  table.time<float>({"top-k chain, real logits", cliff, shape::real, real_width}, sampling(usual));
  table.time<float>({"top-k chain, width 50,257", cliff, shape::peaked, 50257}, sampling(usual));
  table.time<__nv_bfloat16>({"top-k chain, width 50,257, bfloat16", cliff, shape::peaked, 50257}, sampling(usual));
  table.time<float>({"top-k chain, width 262,144", cliff, shape::peaked, 262144}, sampling(usual));
  table.time<float>({"top-k chain, k = 5,000", cliff}, sampling(large_k));
  table.time<float>({"top-k chain, k = 5,000, flat", cliff, shape::flat}, sampling(large_k));
  table.time<float>({"top-k chain, constant", cliff, shape::constant}, sampling(usual));
  table.time<float>({"top-k chain, rising", cliff, shape::rising}, sampling(usual));
  table.time<float>({"temperature, top-p, real logits", cliff, shape::real, real_width}, sampling(nucleus));
  table.time<float>({"temperature, top-p, constant", cliff, shape::constant}, sampling(nucleus));
  table.time<float>({"temperature, top-p, rising", cliff, shape::rising}, sampling(nucleus));

  table.time<float>({"top-k chain, k = 128"}, sampling(heat | lk::top_k(128) | lk::top_p(0.9f)));
  table.time<float>({"top-k chain, k = 500"}, sampling(heat | lk::top_k(500) | lk::top_p(0.9f)));
  table.time<float>({"top-k chain, dynamic"}, sampling(lk::dynamic_chain(usual)));
  table.time<float>({"top-k chain, with logprobs"}, sampling(usual, true));
  table.time<float>({"temperature, top-p, with logprobs"}, sampling(nucleus, true));
  table.time<float>({"temperature, top-p, flat, with logprobs", {}, shape::flat}, sampling(nucleus, true));

  const auto scores = bench::allocate<float>(most_rows * bench::workload{}.width);
  table.time<float>({"top-k chain, apply"}, [&](lk::gpu& on, const auto& logits, int /*step*/) {
    lk::apply(on, usual, logits, lk::rows(scores.get(), logits.extent(0), logits.extent(1)));
  });
}

void run(const options& chosen) {
  const npy::array real = npy::read(chosen.logits);
  const auto width = static_cast<int>(real.width());
  if (width > 262144) throw std::invalid_argument("--logits has rows wider than 262144");
  const auto on_device = bench::allocate<float>(real.values.size());
  bench::check(cudaMemcpy(on_device.get(), real.values.data(), real.values.size() * sizeof(float), cudaMemcpyDefault));

  bench::table table(chosen.only, chosen.splits, {on_device.get(), static_cast<int>(real.rows())});
  run_cases(table, width);
  std::printf("\nTargets missed: %d\n", table.misses());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--help") {
    std::printf("%s", usage);
    return 0;
  }
  const options chosen = parse(arguments);
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    throw std::runtime_error("it needs a GPU, and found none");
  }
  run(chosen);
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "llmkit-bench: %s\n", error.what());
  return 1;
}
