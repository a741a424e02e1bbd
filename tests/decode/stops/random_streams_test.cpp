// Random stops and pieces, against a reference that searches the whole text again after each piece.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <llmkit/decode/overlap_length.hpp>
#include <llmkit/decode/stop_matcher.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "support/dice.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using strings = std::vector<std::string>;

std::size_t plain_overlap(std::string_view text, std::string_view other) {
  std::size_t length = std::min(text.size(), other.size());
  while (!text.ends_with(other.substr(0, length))) --length;
  return length;
}

std::size_t unfinished_bytes(std::string_view text) {
  for (std::size_t length = 1; length <= 3 && length <= text.size(); ++length) {
    const auto byte = static_cast<unsigned char>(text[text.size() - length]);
    if (byte >> 6 == 2) continue;
    constexpr unsigned char least_that_needs_more[] = {0xC2, 0xE0, 0xF0};
    return byte >= least_that_needs_more[length - 1] && byte <= 0xF4 ? length : 0;
  }
  return 0;
}

struct outcome {
  std::size_t shown = 0;
  std::optional<std::size_t> stop = {};
};

/// Stops count if they end after the first `waited` bytes.
outcome expected_after(std::string_view text, const strings& stops, lk::stop_matcher_options options,
                       std::size_t waited) {
  std::optional<std::size_t> winner;
  std::pair<std::size_t, std::size_t> best;  // where it ends, and where it begins
  std::size_t held = unfinished_bytes(text);
  for (std::size_t i = 0; i < stops.size(); ++i) {
    held = std::max(held, plain_overlap(text, std::string_view(stops[i]).substr(0, stops[i].size() - 1)));
    const std::size_t begin = text.find(stops[i], waited + 1 - std::min(waited + 1, stops[i].size()));
    if (stops[i].empty() || begin == std::string_view::npos) continue;
    if (const std::pair place(begin + stops[i].size(), begin); !winner || place < best) {
      winner = i;
      best = place;
    }
  }
  if (!winner) return {text.size() - held};
  return {options.include_stop ? best.first : best.second, winner};
}

std::string random_text(dice& luck, std::string_view alphabet, int size) {
  std::string text(size, '\0');
  for (char& byte : text) byte = alphabet[luck.below(std::ssize(alphabet))];
  return text;
}

/// Feeds noise, and starts of stops, so that long tails are held and given up. Returns whether a stop matched.
bool check_stream(dice& luck, const strings& stops, std::string_view alphabet) {
  const lk::stop_matcher_options options{.include_stop = luck.chance(0.3)};
  std::string text;
  for (int parts = luck.below(8); parts > 0; --parts) {
    text += random_text(luck, alphabet, luck.below(4));
    const std::string& stop = stops[luck.below(std::ssize(stops))];
    text += stop.substr(0, luck.below(std::ssize(stop) + 1));
  }

  lk::stop_matcher matcher(stops, options);
  const int longest_piece = luck.one_of({1, 3, 40});
  const std::size_t minimum = luck.chance(0.5) ? 0 : luck.below(std::ssize(text) + 1);
  std::size_t waited = 0;
  std::string shown;
  for (std::size_t fed = 0; fed < text.size();) {
    const std::string piece = text.substr(fed, luck.below(longest_piece + 1));
    const bool may_stop = fed >= minimum;
    fed += piece.size();
    if (!may_stop) waited = fed;
    shown += matcher.feed(piece, {may_stop});
    const outcome expected = expected_after(std::string_view(text).substr(0, fed), stops, options, waited);
    REQUIRE(shown == text.substr(0, expected.shown));
    REQUIRE(matcher.matched_stop() == expected.stop);
  }
  const std::string rest = matcher.stopped() ? "" : text.substr(shown.size());
  CHECK(matcher.flush() == rest);
  return matcher.stopped();
}

/// `make_stops` gives the stops of a stream. Both endings must be common, or the test would prove little.
void check_streams(int streams, auto make_stops) {
  using namespace std::string_view_literals;
  int stopped = 0;
  for (int number = 0; number < streams; ++number) {
    CAPTURE(number);
    dice luck = dice_for(number);
    const auto alphabet = luck.one_of({"ab"sv, "ab\0"sv, "a\x80\xBF\xC1\xC2\xDF\xE0\xEF\xF0\xF4\xF5"sv, "\xF0\x80"sv});
    stopped += check_stream(luck, make_stops(luck, alphabet), alphabet);
  }
  CHECK(stopped > streams / 20);
  CHECK(stopped < streams - streams / 20);
}

TEST_CASE("a few short stops") {
  check_streams(10'000, [](dice& luck, std::string_view alphabet) {
    strings stops(1 + luck.below(5));
    for (std::string& stop : stops) stop = random_text(luck, alphabet, luck.below(9));
    return stops;
  });
}

TEST_CASE("more states than the table of moves holds") {
  check_streams(300, [](dice& luck, std::string_view alphabet) {
    strings stops(40);
    const std::string source = random_text(luck, alphabet, 60);  // stops cut from one text have long fallbacks
    for (std::string& stop : stops) {
      stop = source.substr(luck.below(30), 8 + luck.below(20)) + random_text(luck, alphabet, 4);
    }
    std::string& every_byte = stops.emplace_back();  // the widest table has the fewest states
    for (int value = 0; value < 256; ++value) every_byte += static_cast<char>(value);
    return stops;
  });
}

TEST_CASE("the overlap of random texts") {
  for (int number = 0; number < 10'000; ++number) {
    dice luck = dice_for(number);
    const std::string other = random_text(luck, "aab", luck.below(16));
    const std::string text = random_text(luck, "aab", luck.below(8)) + other.substr(0, luck.below(16)) +
                             random_text(luck, "aab", luck.below(4));
    REQUIRE_MESSAGE(lk::overlap_length(text, other) == plain_overlap(text, other), text, " and ", other);
  }
}

}  // namespace
}  // namespace llmkit_test
