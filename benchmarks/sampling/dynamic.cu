// Chains that are put together at run time, with kernels from the headers.
#include <string>

#include "chains.cuh"

void bench::time_dynamic(sampling_cases& cases, inputs& in) {
  for (const auto& [name, chain] : kinds(in)) {
    cases.time({.name = "dynamic: " + name, .relative = {{name}, 1.15f, 1}}, sampling(in, chain));
  }

  const auto time_chain = [&](const std::string& name, const lk::dynamic_chain& chain) {
    cases.time({"dynamic: " + name}, sampling(in, chain));
  };
  time_chain("typical", lk::typical(0.9f));
  time_chain("top-n-sigma", lk::top_n_sigma(6));
  time_chain("dynamic temperature", lk::dynamic_temperature(0.8f, 0.4f));
  time_chain("mirostat", lk::mirostat(5, 0.1f, in.zeroed<lk::mirostat_state>(most_rows)));
  time_chain("adaptive-p", lk::adaptive_p(0.3f, 0.9f, in.zeroed<lk::adaptive_p_state>(most_rows)));
  time_chain("eta cutoff", lk::eta_cutoff(3e-4f));
  time_chain("XTC", lk::xtc(0.1f, 1));
  time_chain("penalties, temperature, top-p", penalties(in.past()) | lk::temperature(0.8f) | lk::top_p(0.9f));
  time_chain("top-k, then penalties", lk::top_k(50) | penalties(in.past()));
}
