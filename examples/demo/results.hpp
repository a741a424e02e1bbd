// What the demo asks of the CPU and the GPU. Only the files that answer compile llmkit's engine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "npy.hpp"
#include "options.hpp"

namespace demo {

struct results {
  std::vector<std::vector<int>> draws;  ///< [step][row], for the rows that are shown.
  double microseconds_per_call = 0;
};

struct gpu_search {
  bool found = false;
  std::string description;  ///< The GPU's name, or why there is none.
};

gpu_search find_gpu();

inline std::int64_t rows_shown(const options& chosen, const npy::array& logits) {
  return std::min<std::int64_t>(logits.rows(), chosen.rows_shown);
}

/// [row][id] of the rows that are shown, as the chain leaves them for the first draw. They always come from the CPU,
/// which spares the build a second kernel.
std::vector<float> scores_left(const options& chosen, const npy::array& logits);

results run_on_cpu(const options& chosen, const npy::array& logits);
results run_on_gpu(const options& chosen, const npy::array& logits);

}  // namespace demo
