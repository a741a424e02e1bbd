// Times routing, and the steps from there to a layer's output, through the public API. The targets are for an H100.
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "report.cuh"

int main(int argc, char** /*argv*/) try {
  if (argc > 1) throw std::invalid_argument("it takes no arguments");
  bench::require_gpu();
  bench::report cases;
  cases.start_table("read-once floor, target", {1, 1024, 4096, 16384});
  bench::time_presets(cases);
  bench::time_dynamic_routers(cases);
  cases.start_table("target", {1, 128, 1024, 8192, 16384});
  bench::time_grouping(cases);
  cases.start_table("a copy that moves as many bytes, target", {1, 128, 4096});
  bench::time_moves(cases);
  std::printf("\nTargets missed: %d\n", cases.misses());
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "llmkit-bench-routing: %s\n", error.what());
  return 1;
}
