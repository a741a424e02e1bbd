// Random subsets, conversions and activation statistics.
#include <algorithm>
#include <chrono>
#include <cstdint>

#include "sparse_cases.cuh"

void bench::time_tools(sparse_cases& cases) {
  const auto subsets = [&](bool with_complement) {
    return [=, &cases](lk::gpu& on, const problem& size, int step) {
      lk::index_outputs out{.ids = cases.output(0, size.rows, size.k)};
      if (with_complement) out.complement = cases.output(1, size.rows, size.width - size.k);
      lk::random_subsets(on, {size.rows, size.width, size.k}, {.seed = 1, .step = step}, out);
    };
  };
  cases.time({"random subsets", 0}, subsets(false));
  cases.time({"the same, with the complement", 0}, subsets(true));

  const auto into_mask = [&](lk::gpu& on, const problem& size, int /*step*/) {
    lk::convert_indices(on, lk::from_ids(cases.output(0, size.rows, size.k), size.width),
                        {.mask = cases.output(1, size.rows, (size.width + 31) / 32)});
  };
  cases.time({"a list into a mask", 0}, into_mask, subsets(false));
}

void bench::time_activation(sparse_cases& cases) {
  constexpr int rows = 212'646;
  constexpr int neurons = 16'384;
  constexpr int piece = 4096;
  const auto read = [&](std::int64_t first_row) {
    const int first = static_cast<int>(first_row);
    return cases.scores({std::min(piece, rows - first), neurons}, first / piece);
  };
  const auto measure = [&] { return lk::measure_activation(cases.place(), rows, read, {.batch_size = 64}); };
  cases.out().start_table({.columns = {"by the host's clock"}, .decimals = 0});
  cases.out().line("activation statistics of 212,646 rows of 16,384", [&](std::size_t /*column*/) {
    measure();  // loads the kernels
    const auto start = std::chrono::steady_clock::now();
    measure();
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    return timing{.size = {rows, neurons}, .taken = taken.count(), .bytes = 1.0 * rows * neurons * sizeof(float)};
  });
}
