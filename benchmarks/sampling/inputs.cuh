// What the cases read and write besides the logits. Every row has a history and a mask of its own.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <llmkit/core/noise.hpp>
#include <llmkit/llmkit.hpp>
#include <map>
#include <utility>
#include <vector>

#include "device_buffer.cuh"

namespace bench {

/// Each call of a timed graph has its own step, and all replays may have the same.
inline llmkit::rng noise_at(int step) { return {.seed = 1234, .step = step, .same_on_replay = true}; }

enum class token_mix : std::uint8_t {
  zipf,     ///< As in text: the chance of an id falls as `1 / (id + 1)`, so 2,048 tokens hold about 1,100 ids.
  topical,  ///< The same law over the first 8,000 ids, which are the likeliest of a clustered row.
  uniform,  ///< Nearly every token is new.
  one,      ///< One id throughout.
};

/// Owns device memory until the end of the run.
class inputs {
 public:
  inputs(int vocabulary, int real_width) : vocabulary_(vocabulary), real_width_(real_width) {}

  [[nodiscard]] int vocabulary() const { return vocabulary_; }

  /// The width of `shape::real`.
  [[nodiscard]] int real_width() const { return real_width_; }

  /// `length` tokens for each of `most_rows` rows.
  const int* tokens(token_mix mix, int length);
  llmkit::history past(token_mix mix = token_mix::zipf, int length = 2048);

  /// Those of `past`, with a prompt of no tokens.
  llmkit::token_counts counts(token_mix mix, int length);

  /// Each bit is set with the chance `share`.
  llmkit::mask_list masks(float share = 0.5f);

  template <class T>
  T* zeroed(std::size_t count) {
    buffers_.push_back(allocate<std::byte>(count * sizeof(T)));
    check(cudaMemset(buffers_.back().get(), 0, count * sizeof(T)));
    return reinterpret_cast<T*>(buffers_.back().get());
  }

  template <class T>
  const T* copy_of(const std::vector<T>& values) {
    T* copy = zeroed<T>(values.size());
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
    return copy;
  }

 private:
  int vocabulary_;
  int real_width_;
  std::vector<device_buffer<std::byte>> buffers_;
  std::map<std::pair<token_mix, int>, const int*> tokens_;
};

}  // namespace bench
