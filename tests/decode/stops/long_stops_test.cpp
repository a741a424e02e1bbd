// Sizes at which work that is quadratic in the stops or in the held text would not end.
#include <doctest/doctest.h>

#include <cstddef>
#include <llmkit/decode/overlap_length.hpp>
#include <llmkit/decode/stop_matcher.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace llmkit_test {
namespace {

namespace lk = llmkit;

constexpr std::size_t million = 1'000'000;

TEST_CASE("a million bytes stay held while the text arrives byte by byte") {
  lk::stop_matcher matcher({std::string(million, 'a') + "b"});
  std::size_t shown = 0;
  for (std::size_t fed = 0; fed < 3 * million; ++fed) shown += matcher.feed("a").size();
  CHECK(shown == 2 * million);

  lk::stop_matcher released = matcher;
  CHECK(released.feed("c").size() == million + 1);
  CHECK(matcher.feed("b") == "");
  CHECK(matcher.stopped());
}

TEST_CASE("each of 100,000 stops is found") {
  std::vector<std::string> stops(100'000);
  for (std::size_t i = 0; i < stops.size(); ++i) stops[i] = "<" + std::to_string(i * 7919) + ">";
  const lk::stop_matcher fresh(stops);
  for (std::size_t i = 0; i < stops.size(); ++i) {
    lk::stop_matcher matcher = fresh;
    REQUIRE(matcher.feed("<79" + stops[i]) == "<79");
    REQUIRE(matcher.matched_stop() == i);
  }
}

TEST_CASE("the overlap of texts that nearly match at every shift") {
  const std::string run(million, 'a');
  CHECK(lk::overlap_length(run + run + run, run + "b" + run) == million);
}

}  // namespace
}  // namespace llmkit_test
