// Makes histories and masks on the default stream, which the cases' stream waits for.
#include <cstddef>
#include <cstdint>
#include <llmkit/decode.hpp>
#include <span>

#include "inputs.cuh"
#include "row_shapes.cuh"
#include "sampling_cases.cuh"

namespace bench {
namespace {

constexpr unsigned threads = 256;

/// From 0 to below 1. It counts down, to share no bits with the logits' noise.
__device__ float uniform(std::uint64_t index) { return static_cast<float>(random_bits(~index - 1) >> 40) * 0x1p-24f; }

// Both have a block for each row.

__global__ void fill_tokens(int* tokens, token_mix mix, std::size_t length, float vocabulary) {
  const bool is_zipf = mix == token_mix::zipf || mix == token_mix::topical;
  if (mix == token_mix::topical) vocabulary = fminf(vocabulary, 8000);
  for (std::size_t i = blockIdx.x * length + threadIdx.x; i < (blockIdx.x + 1) * length; i += threads) {
    const float place = uniform(mix == token_mix::one ? blockIdx.x : i);
    tokens[i] = static_cast<int>(is_zipf ? powf(vocabulary, place) - 1 : place * vocabulary);
  }
}

__global__ void fill_masks(std::uint32_t* words, float share, std::size_t length) {
  for (std::size_t i = blockIdx.x * length + threadIdx.x; i < (blockIdx.x + 1) * length; i += threads) {
    std::uint32_t word = 0;
    for (std::uint32_t bit = 0; bit < 32; ++bit) word |= uniform(i * 32 + bit) < share ? 1u << bit : 0;
    words[i] = word;
  }
}

}  // namespace

const int* inputs::tokens(token_mix mix, int length) {
  const int*& known = tokens_[{mix, length}];
  if (known == nullptr) {
    int* fresh = zeroed<int>(std::size_t{most_rows} * length);
    fill_tokens<<<most_rows, threads>>>(fresh, mix, length, static_cast<float>(vocabulary_));
    check(cudaGetLastError());
    known = fresh;
  }
  return known;
}

llmkit::history inputs::past(token_mix mix, int length) {
  return {.tokens = llmkit::per_row(llmkit::rows(tokens(mix, length), most_rows, length))};
}

llmkit::token_counts inputs::counts(token_mix mix, int length) {
  const int words = (vocabulary_ + 31) / 32;
  const llmkit::token_counts seen{
      .generated = llmkit::rows(zeroed<int>(std::size_t{most_rows} * vocabulary_), most_rows, vocabulary_),
      .prompt = llmkit::rows(zeroed<std::uint32_t>(std::size_t{most_rows} * words), most_rows, words)};
  llmkit::gpu on;
  for (int slot = 0; slot < most_rows; ++slot) {
    const std::span generated(tokens(mix, length) + static_cast<std::size_t>(slot) * length, length);
    llmkit::fill_counts(on, seen, slot, {}, generated);
  }
  return seen;
}

llmkit::mask_list inputs::masks(float share) {
  const int mask_words = (vocabulary_ + 31) / 32;
  auto* words = zeroed<std::uint32_t>(std::size_t{most_rows} * mask_words);
  fill_masks<<<most_rows, threads>>>(words, share, mask_words);
  check(cudaGetLastError());
  return llmkit::per_row(llmkit::rows(words, most_rows, mask_words));
}

}  // namespace bench
