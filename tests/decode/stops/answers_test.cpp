// What a stream lets out, worked out on paper.
#include <doctest/doctest.h>

#include <llmkit/decode/overlap_length.hpp>
#include <llmkit/decode/stop_matcher.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using namespace std::string_literals;

TEST_CASE("two stops in braces are two stops, and not the ends of one") {
  for (lk::stop_matcher matcher :
       {lk::stop_matcher{{"a", "b"}}, lk::stop_matcher{"a", "b"}, lk::stop_matcher({"a"s, "b"})}) {
    CHECK(matcher.feed("xb") == "x");
    CHECK(matcher.matched_stop() == 1);
  }
}

TEST_CASE("a stop that spans pieces never shows") {
  lk::stop_matcher matcher({"</answer>", "\nUser:"});
  CHECK(matcher.feed("It is 4.") == "It is 4.");
  CHECK(matcher.feed("\nUs") == "");
  CHECK(matcher.feed("ually</") == "\nUsually");
  CHECK(!matcher.stopped());
  CHECK(!matcher.matched_stop());
  CHECK(matcher.feed("answer> and more") == "");
  CHECK(matcher.stopped());
  CHECK(matcher.matched_stop() == 0);

  CHECK(matcher.feed("later") == "");
  CHECK(matcher.flush() == "");
  CHECK(matcher.matched_stop() == 0);
}

TEST_CASE("a stop counts only if it ends in a piece that may stop") {
  lk::stop_matcher matcher({"ab", "abc"});
  CHECK(matcher.feed("abc-ab", {.may_stop = false}) == "abc-");
  CHECK(!matcher.stopped());
  CHECK(matcher.feed("cd") == "");
  CHECK(matcher.matched_stop() == 1);
}

TEST_CASE("the stop that ends first wins, then the longest, then the first listed") {
  const auto check = [](lk::stop_matcher matcher, std::string_view shown, std::size_t stop) {
    CHECK(matcher.feed("xabcde") == shown);
    CHECK(matcher.matched_stop() == stop);
  };
  check(lk::stop_matcher({"abcd", "bc"}), "xa", 1);
  check(lk::stop_matcher({"abcd", "ab"}), "x", 1);
  check(lk::stop_matcher({"cd", "abcd", "d"}), "x", 1);
  check(lk::stop_matcher({"e", "", "bc", "bc"}), "xa", 2);
}

TEST_CASE("the stop is let out on request, and nothing after it") {
  lk::stop_matcher matcher({"END"}, {.include_stop = true});
  CHECK(matcher.feed("the EN") == "the ");
  CHECK(matcher.feed("D of it") == "END");
  CHECK(matcher.flush() == "");
}

TEST_CASE("a character is let out whole, even with no stops") {
  lk::stop_matcher matcher(std::vector<std::string>{});
  CHECK(matcher.feed("a\xF0") == "a");
  CHECK(matcher.feed("\x9F") == "");
  CHECK(matcher.feed("") == "");
  CHECK(matcher.feed("\x99") == "");
  CHECK(matcher.feed("\x82\xC3") == "\xF0\x9F\x99\x82");
  CHECK(matcher.feed("z") == "\xC3z");
  CHECK(matcher.feed("\x80\xC0\xFF") == "\x80\xC0\xFF");
  CHECK(matcher.feed("\xE2\x82") == "");
  CHECK(matcher.flush() == "\xE2\x82");
}

TEST_CASE("no byte is special") {
  for (int value = 0; value < 256; ++value) {
    const std::string stop(2, static_cast<char>(value));
    const std::string other(1, static_cast<char>(value ^ 0x80));
    lk::stop_matcher matcher({stop});
    const std::string before = stop.substr(1) + other;
    CHECK(matcher.feed(before + stop) == before);
    CHECK(matcher.stopped());
    CHECK(lk::overlap_length(other + stop, stop + stop) == 2);
  }
}

TEST_CASE("text after a flush starts afresh") {
  lk::stop_matcher matcher({"ab"});
  CHECK(matcher.feed("xa") == "x");
  CHECK(matcher.flush() == "a");
  CHECK(matcher.flush() == "");
  CHECK(matcher.feed("b") == "b");
  CHECK(matcher.feed("ab") == "");
  CHECK(matcher.stopped());
}

TEST_CASE("a copy goes its own way, and outlives the original and the list") {
  lk::stop_matcher copy({"unused"});
  {
    const std::vector stops{"a stop too long for a string's own bytes"s};
    lk::stop_matcher original(stops);
    CHECK(original.feed("a stop too") == "");
    copy = original;
    CHECK(original.feed(" long for a string's own bytes") == "");
    CHECK(original.stopped());
  }
  CHECK(!copy.stopped());
  CHECK(copy.feed("k") == "a stop took");
}

TEST_CASE("the overlap of two texts") {
  CHECK(lk::overlap_length("Hello <|im", "<|im_end|>") == 4);
  CHECK(lk::overlap_length("aabaab", "aabaaa") == 3);
  CHECK(lk::overlap_length("xabab", "ab") == 2);
  CHECK(lk::overlap_length("ab", "abc") == 2);
  CHECK(lk::overlap_length("abc", "ab") == 0);
  CHECK(lk::overlap_length("", "a") == 0);
  CHECK(lk::overlap_length("a", "") == 0);
}

}  // namespace
}  // namespace llmkit_test
