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

bool ends_with(tokens text, tokens tail) {
  return tail.size() <= text.size() && std::ranges::equal(text.last(tail.size()), tail);
}

std::vector<tokens> sequences_in(tokens all, tokens ends) {
  std::vector<tokens> sequences;
  for (std::int64_t begin = 0; const std::int64_t end : ends) {
    sequences.push_back(begin >= 0 && begin < end && end <= std::ssize(all) ? all.subspan(begin, end - begin)
                                                                            : tokens());
    begin = end;
  }
  return sequences;
}

std::vector<tokens> one_by_one(tokens ids) {
  std::vector<tokens> sequences;
  for (const std::int64_t& id : ids) sequences.emplace_back(&id, 1);
  return sequences;
}

std::optional<tokens> open_thought(tokens past, tokens open, tokens close) {
  for (std::size_t end = past.size(); end > 0 && !ends_with(past.first(end), close); --end) {
    if (ends_with(past.first(end), open)) return past.subspan(end);
  }
  return {};
}

// The Z-algorithm, on the tokens from the newest back.
std::unordered_map<std::int64_t, int> runs_in(tokens past, const std::vector<tokens>& breakers) {
  const std::vector<std::int64_t> back(past.rbegin(), past.rend());
  const auto size = static_cast<int>(back.size());
  int unbroken = 0;
  const auto breaks = [&](tokens breaker) {
    return !breaker.empty() && ends_with(past.first(size - unbroken), breaker);
  };
  while (unbroken < size && std::ranges::none_of(breakers, breaks)) ++unbroken;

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
