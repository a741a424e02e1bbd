// The names that any page's snippets may use without defining them. A page's own file adds to these, or hides them.
#pragma once

#include <thrust/device_vector.h>

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>
#include <llmkit/profile.hpp>
#include <span>
#include <string>
#include <vector>

namespace lk = llmkit;

namespace manual {

template <class T>
using matrix = lk::row_span<T>;

extern cudaStream_t stream;
extern lk::gpu on;
extern decltype(lk::temperature(1) | lk::top_k(1)) chain;
extern lk::rng noise;
extern lk::history past;
extern int batch, vocab, step;
extern std::uint64_t seed;
extern matrix<float> logits;
extern std::span<int> tokens;
extern lk::row_status* status;

}  // namespace manual
