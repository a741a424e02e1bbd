// llmkit's public calls as C functions, for ours.py. Each returns null, or the message of its error.
#include <cuda_bf16.h>

#include <cstddef>
#include <cstdint>
#include <cuda/std/mdspan>
#include <exception>
#include <llmkit/llmkit.hpp>
#include <map>
#include <string>

#include "row_shapes.cuh"
#include "timer.cuh"

namespace lk = llmkit;

struct matrix {
  void* data;
  int rows;
  int width;
  int element_bytes;

  template <class T>
  [[nodiscard]] auto of() const {
    return lk::rows(static_cast<T*>(data), rows, width);
  }
};

struct sampler_settings {
  float temperature;
  int top_k;
  float top_p;
  float min_p;
  float repetition;
  float presence;
  float frequency;
  matrix history;  ///< No data, if there are no penalties.
};

namespace {

/// One chain for every case, as a server has it: the stages that a case does not use are off.
auto cuts(const sampler_settings& s) {
  return lk::temperature(s.temperature) | lk::top_k(s.top_k) | lk::top_p(s.top_p) | lk::min_p(s.min_p);
}

auto penalties_and_cuts(const sampler_settings& s) {
  const lk::history past{.tokens = lk::per_row(s.history.of<const int>())};
  return lk::repetition_penalty(s.repetition, past) | lk::presence_penalty(s.presence, past) |
         lk::frequency_penalty(s.frequency, past) | cuts(s);
}

template <class Work>
const char* attempt(cudaStream_t stream, Work work) {
  static std::map<cudaStream_t, lk::gpu> places;
  static std::string message;
  try {
    work(places.try_emplace(stream, stream).first->second);
    bench::check(cudaGetLastError());
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" {

const char* peers_sample(cudaStream_t stream, const sampler_settings* settings, const matrix* logits, int step,
                         const matrix* tokens) {
  return attempt(stream, [&](lk::gpu& on) {
    const lk::rng noise{.seed = 1234, .step = step, .same_on_replay = true};
    auto* out = static_cast<int*>(tokens->data);
    if (settings->history.data != nullptr) {
      if (logits->element_bytes != sizeof(float)) lk::detail::refuse("penalties are compiled for float32 alone");
      lk::sample(on, penalties_and_cuts(*settings), logits->of<const float>(), noise, out);
    } else if (logits->element_bytes == sizeof(float)) {
      lk::sample(on, cuts(*settings), logits->of<const float>(), noise, out);
    } else {
      lk::sample(on, cuts(*settings), logits->of<const __nv_bfloat16>(), noise, out);
    }
  });
}

const char* peers_apply(cudaStream_t stream, const sampler_settings* settings, const matrix* logits,
                        const matrix* scores) {
  return attempt(stream, [&](lk::gpu& on) {
    lk::apply(on, penalties_and_cuts(*settings), logits->of<const float>(), scores->of<float>());
  });
}

const char* peers_route(cudaStream_t stream, const matrix* logits, const matrix* bias, const matrix* ids,
                        const matrix* weights) {
  return attempt(stream, [&](lk::gpu& on) {
    lk::route(on, lk::routers::deepseek_v3(static_cast<const float*>(bias->data)),
              lk::rows<256>(static_cast<const float*>(logits->data), logits->rows),
              {.ids = ids->of<int>(), .weights = weights->of<float>()});
  });
}

const char* peers_select(cudaStream_t stream, const matrix* scores, const matrix* ids) {
  return attempt(stream, [&](lk::gpu& on) {
    lk::select(on, lk::top_k(ids->width), scores->of<const float>(), {.ids = ids->of<int>()});
  });
}

const char* peers_fill(cudaStream_t stream, const matrix* scores, int shape, int first_row) {
  return attempt(stream, [&](lk::gpu& /*on*/) {
    bench::fill_rows<<<2048, 256, 0, stream>>>(static_cast<float*>(scores->data), static_cast<bench::shape>(shape),
                                               first_row, scores->rows, scores->width, {});
  });
}

const char* peers_read_once(cudaStream_t stream, const matrix* scores, const matrix* sink) {
  return attempt(stream, [&](lk::gpu& /*on*/) {
    const std::size_t bytes = static_cast<std::size_t>(scores->rows) * scores->width * scores->element_bytes;
    bench::read_once(stream, scores->data, bytes, static_cast<std::uint32_t*>(sink->data));
  });
}
}
