// Times sparse indexing through the public API. The targets are for an H100.
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "report.cuh"

int main(int argc, char** /*argv*/) try {
  if (argc > 1) throw std::invalid_argument("it takes no arguments");
  bench::require_gpu();
  bench::report cases;
  cases.start_table(bench::usual_problems);
  cases.time_floor();
  bench::time_top_k(cases);
  bench::time_any_chain(cases);
  bench::time_tools(cases);
  bench::time_scaling(cases);
  bench::time_pooling(cases);
  bench::time_hard_rows(cases);
  bench::time_activation(cases);
  std::printf("\nTargets missed: %d\n", cases.misses());
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "llmkit-bench-sparse: %s\n", error.what());
  return 1;
}
