// The settings that servers run, with their targets in a decode step.
#pragma once

#include <string>

#include "chains.cuh"

namespace bench {

using step_score = __nv_bfloat16;

inline auto qwen3_chain(int k = 20, float p = 0.95f) { return lk::temperature(0.6f) | lk::top_k(k) | lk::top_p(p); }

/// Calls `time(workload, chain)` for chains that only cut.
template <class Time>
void for_each_step_cut(inputs& in, Time time) {
  const auto heat = lk::temperature(0.8f);
  time({"Qwen3's chain", {}, shape::clustered}, qwen3_chain());
  time({"top-k 200", {11, 14, 42}, shape::clustered}, qwen3_chain(200, 1));
  time({"top-k 1,024, top-p", {14, 18, 58}, shape::clustered}, qwen3_chain(1024));
  time({"typical", {20, 24, 70}}, lk::typical(0.9f) | heat);
  time({"min-p, XTC", {12, 15, 38}}, lk::min_p(0.02f) | lk::xtc(0.1f, 1) | heat);
  time({"min-p, adaptive-p", {13, 16, 40}},
       lk::min_p(0.03f) | lk::adaptive_p(0.3f, 0.9f, in.zeroed<lk::adaptive_p_state>(most_rows)));
}

/// Calls `time(workload, chain)` for chains with a penalty. On clustered rows it falls on the likeliest tokens.
template <class Time>
void for_each_step_penalty(inputs& in, Time time) {
  constexpr auto text = token_mix::topical;
  constexpr auto rows = shape::clustered;
  const auto presence = [&](int length) { return lk::presence_penalty(1.5f, in.past(text, length)); };
  const auto counted = lk::presence_penalty(1.5f, in.counts(text, 32768));
  time({"presence from counts", {11, 13, 35}, rows}, counted | qwen3_chain());
  time({"presence, history 2,048", {13, 15, 36}, rows}, presence(2048) | qwen3_chain());
  time({"presence, history 32,768", {20, 24, 70}, rows}, presence(32768) | qwen3_chain());
  time({"presence, history 131,072", {40, 50, 170}, rows}, presence(131072) | qwen3_chain());
  time({"presence from counts, top-p alone", {}, rows}, counted | qwen3_chain(0));
  time({"presence, history 32,768, top-p alone", {}, rows}, presence(32768) | qwen3_chain(0));
  time({"DRY over 32,768, min-p", {35, 45, 120}},
       lk::dry(0.8f, in.past(text, 32768)) | lk::min_p(0.05f) | lk::temperature(0.8f));
}

/// Times a draw with a static chain.
struct time_in_step {
  sampling_cases& cases;
  inputs& in;

  template <class Chain>
  void operator()(workload work, const Chain& chain) const {
    work.name = "step: " + work.name;
    int* tokens = in.zeroed<int>(most_rows);
    cases.time<step_score>(work, [=](lk::gpu& on, const lk::row_span<step_score>& logits, int step) {
      lk::sample(on, chain, logits, noise_at(step), tokens);
    });
  }
};

/// For a case that takes its chain at run time.
sampling_cases::step_work<step_score> dynamic_draw(const lk::dynamic_chain& chain, int* tokens);

}  // namespace bench
