// Making an LM head.
#include "sources/head.hpp"

#include "functions.hpp"

namespace llmkit_torch {

reference head_bytes(call& own) {
  const auto [vocab, depth] = own.reads("vocab", "depth");
  return to_python(lk::lm_head_bytes(vocab.integer(), depth.integer()));
}

void quantise_head(call& own) {
  const auto [weights, bias, number] = own.reads("weights", "bias", "seed");
  const std::uint64_t seed = number.bits();
  with_head(weights, bias, own.writes("copy")[0], use::updated,
            [&](const auto& head) { own.run([&](auto& on) { make_head_copy(on, head, seed); }); });
}

}  // namespace llmkit_torch
