// llmkit-real-heads FILE: draws from the file's `hidden` states through its `weights`, and from their full logits.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <functional>
#include <llmkit/head.hpp>
#include <llmkit/io.hpp>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace {

namespace lk = llmkit;

struct settings {
  const char* name = "";
  float temperature = 1;
  int k = 0;
  float p = 1;
  float min_p = 0;
  bool must_be_fast = false;  ///< Whether fewer than 1% of its rows may be computed in full.
};

constexpr std::array all_settings{
    settings{.name = "greedy", .temperature = 0},
    settings{.name = "temperature 1"},
    settings{.name = "top-k 50", .k = 50, .must_be_fast = true},
    settings{.name = "temperature 0.8, top-k 50, top-p 0.9", .temperature = 0.8f, .k = 50, .p = 0.9f},
    settings{.name = "temperature 0.6, top-p 0.9", .temperature = 0.6f, .p = 0.9f, .must_be_fast = true},
    settings{.name = "top-p 0.95", .p = 0.95f},
    settings{.name = "min-p 0.05", .min_p = 0.05f}};

lk::row_span<const float> matrix_of(const lk::mapped_tensor& tensor) {
  const lk::tensor_info& info = tensor.info();
  if (info.shape.size() != 2 || info.size() == 0) throw std::invalid_argument(info.name + " is no matrix");
  return lk::rows(tensor.values<float>(), info.shape[0], info.shape[1]);
}

/// Prints a line for each of the settings, and returns how many fail.
int compare(const lk::row_span<const float>& weights, const lk::row_span<const float>& hidden) {
  lk::cpu on;
  const lk::lm_head head(on, weights);
  const auto count = static_cast<std::size_t>(hidden.extent(0));
  std::vector<float> logits(count * head.vocab());
  const auto full = lk::rows(logits, count, head.vocab());
  lk::apply(on, lk::chain(), head(hidden), full);

  std::printf("| Chain | Other tokens | Rescored, median | 99th percentile | Rows in full |\n|---|--:|--:|--:|--:|\n");
  int failures = 0;
  for (const settings& own : all_settings) {
    const auto chain = lk::temperature(own.temperature) | lk::top_k(own.k) | lk::top_p(own.p) | lk::min_p(own.min_p);
    const lk::rng noise{.seed = 42, .step = 0};
    std::vector<int> tokens(count);
    std::vector<int> expected(count);
    std::vector<int> rescored(count);
    lk::sample(on, chain, head(hidden, {.rescored = rescored}), noise, tokens);
    lk::sample(on, chain, full, noise, expected);

    const int others =
        std::transform_reduce(tokens.begin(), tokens.end(), expected.begin(), 0, std::plus(), std::not_equal_to());
    const double in_full = static_cast<double>(std::ranges::count(rescored, head.vocab())) / static_cast<double>(count);
    const bool fails = others > 0 || (own.must_be_fast && in_full >= 0.01);
    std::ranges::sort(rescored);
    std::printf("| %s | %d | %d | %d | %.2f%% |%s\n", own.name, others, rescored[count / 2], rescored[count * 99 / 100],
                100 * in_full, fails ? " FAILED" : "");
    failures += fails ? 1 : 0;
  }
  return failures;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: llmkit-real-heads FILE");
  const lk::checkpoint file(argv[1]);
  const lk::mapped_tensor weights = file.map("weights");
  const lk::mapped_tensor hidden = file.map("hidden");
  return compare(matrix_of(weights), matrix_of(hidden));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
