// One token activates few neurons, but a batch needs their union. This measures how it grows, and picks an index size.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <llmkit/sparse.hpp>
#include <random>
#include <vector>

namespace lk = llmkit;

constexpr std::int64_t tokens = 2000;
constexpr int layer_width = 4096;

// In place of a file of recorded activations, of which one piece is in memory at a time. Neuron `n` fires for one
// token in `1 + n / 16`.
class recording {
 public:
  auto operator()(std::int64_t first_row) {
    const std::int64_t rows = std::min(piece_rows, tokens - first_row);
    for (std::size_t i = 0; i < piece_.size(); ++i) piece_[i] = random_() % (1 + i % layer_width / 16) == 0 ? 1 : 0;
    return lk::rows(piece_, rows, layer_width);
  }

 private:
  static constexpr std::int64_t piece_rows = 250;

  std::mt19937 random_{1};
  std::vector<float> piece_ = std::vector<float>(piece_rows * layer_width);
};

int main() {
  lk::cpu on;
  const auto sizes = lk::index_sizes(layer_width, 128);
  std::printf("batch  neurons  deviation  share  index size\n");
  for (const int batch : {1, 4, 16, 64, 256}) {
    const lk::activation_stats seen = lk::measure_activation(on, tokens, recording{}, {.batch_size = batch});
    const int fitting = *std::ranges::lower_bound(sizes, std::ranges::max(seen.counts));
    std::printf("%5d %8.0f %10.1f %5.0f%% %11d\n", batch, seen.mean, seen.deviation, 100 * seen.share, fitting);
  }
}
