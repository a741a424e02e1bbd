#include "reference/history.hpp"

#include <algorithm>
#include <vector>

namespace llmkit_test::reference {

std::unordered_map<std::int64_t, weights> weights_in(tokens past, int sustain, int decay) {
  std::unordered_map<std::int64_t, weights> seen;
  for (std::int64_t distance = 1; distance <= std::ssize(past); ++distance) {
    const std::int64_t beyond = sustain < 0 ? 0 : distance - sustain;
    if (beyond > 0 && beyond >= decay) break;
    const double weight = beyond > 0 ? 1 - static_cast<double>(beyond) / decay : 1;
    weights& own = seen[past[past.size() - distance]];
    own = {std::max(own.largest, weight), own.sum + weight};
  }
  return seen;
}

// The Z-algorithm, on the tokens from the newest back.
std::unordered_map<std::int64_t, int> runs_in(tokens past, tokens breakers) {
  const std::vector<std::int64_t> back(past.rbegin(), past.rend());
  const auto size = static_cast<int>(back.size());
  const auto unbroken = static_cast<int>(std::ranges::find_first_of(back, breakers) - back.begin());

  std::unordered_map<std::int64_t, int> longest;
  std::vector<int> match(size + 1);
  for (int at = 1, left = 0, right = 0; at <= size; ++at) {
    int& length = match[at];
    if (at < right) length = std::min(right - at, match[at - left]);
    while (at + length < size && back[length] == back[at + length]) ++length;
    if (at + length > right) {
      left = at;
      right = at + length;
    }
    int& own = longest[back[at - 1]];
    own = std::max(own, std::min(length, unbroken));
  }
  return longest;
}

}  // namespace llmkit_test::reference
