// What stages read out of a row's history.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace llmkit_test::reference {

using tokens = std::span<const std::int64_t>;

/// A token's occurrences.
struct weights {
  double largest = 0;
  double sum = 0;
};

std::unordered_map<std::int64_t, weights> weights_in(tokens past, int sustain, int decay);

bool ends_with(tokens text, tokens tail);

/// The sequences that `token_sequences` makes of these lists. One that it ignores is empty.
std::vector<tokens> sequences_in(tokens all, tokens ends);

/// Each of `ids` as a sequence.
std::vector<tokens> one_by_one(tokens ids);

/// For each token of `past`, the longest run that stands just before it and also ends `past`, short of any breaker.
/// It takes linear time.
std::unordered_map<std::int64_t, int> runs_in(tokens past, const std::vector<tokens>& breakers);

/// The tokens after the latest `open`, unless a `close` ends where that does, or later.
std::optional<tokens> open_thought(tokens past, tokens open, tokens close);

}  // namespace llmkit_test::reference
