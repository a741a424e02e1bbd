// Chains that run in llmkit::compiled.
#include <string>

#include "chains.cuh"

void bench::time_compiled(sampling_cases& cases, inputs& in) {
  // A type of its own, or the linker could take the calls of a file that has kernels for the same chain.
  const auto call = [&](const lk::dynamic_chain& chain) { return sampling(in, lk::chain() | chain); };
  for (const auto& [name, chain] : kinds(in)) {
    cases.time({.name = "compiled: " + name, .relative = {{name}, 1.15f, 1}}, call(chain));
  }
  cases.time({.name = "compiled: temperature, top-p", .relative = {{"temperature, top-p"}, 1.15f, 1}},
             call(lk::temperature(0.8f) | lk::top_p(0.9f)));
  cases.time({"compiled: penalties, temperature, top-p"},
             call(penalties(in.past()) | lk::temperature(0.8f) | lk::top_p(0.9f)));
  cases.time({"compiled: top-k, then penalties"}, call(lk::top_k(50) | penalties(in.past())));
}
