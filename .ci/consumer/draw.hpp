// Included by a .cpp and a .cu, so that one program holds both compilers' instances of the same templates.
#pragma once

#include <llmkit/llmkit.hpp>

constexpr int vocab = 4;

/// Draws from a chain that keeps only the best entry.
template <class On>
static void draw_best(On& on, const float* logits, int* token) {
  namespace lk = llmkit;
  lk::sample(on, lk::temperature(0.8f) | lk::top_k(1), lk::rows(logits, 1, vocab), lk::rng{.seed = 1, .step = 0},
             token);
}

/// Whether the .cu file draws `expected` on the CPU, and on the GPU if there is one.
bool cuda_file_draws(const float* logits, int expected);
