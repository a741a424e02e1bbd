// The ways in which people write one and the same chain.
#include <doctest/doctest.h>

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <llmkit/text.hpp>
#include <string>
#include <string_view>

#include "text/chains.hpp"

namespace llmkit_test {
namespace {

TEST_CASE("case and spaces do not matter") {
  const arrays a;
  const lk::dynamic_chain wanted = lk::top_p(0.9f, {.drop_crossing = true}) | lk::dry(0.8f, a.past);
  for (const std::string text : {
           "top_p(0.9,drop_crossing=true)|dry(0.8,$past)",
           "TOP_P(9E-1F, Drop_Crossing=True) | Dry(0.8, $PAST)",
           "  top_p ( 0.9 , drop_crossing = true )  |  dry ( 0.8 , $ past )  ",
           "top_p(0.9,\tdrop_crossing=true)\r\n\t| dry(0.8, $past)\r\n\r\n",
           "\xEF\xBB\xBFtop_p(0.9, drop_crossing=true) |\rdry(0.8, $past)\n",
           "top_p(0.9, drop_crossing=true)\u00A0|\u00A0dry(0.8, $past)",
       }) {
    INFO(text);
    CHECK(same(parse(text, a.names), wanted));
  }
}

TEST_CASE("stages are joined by any of three signs, and may be copied from code") {
  const lk::dynamic_chain wanted = lk::top_k(40) | lk::top_p(0.9f, {.min_keep = 2, .drop_crossing = true});
  for (const std::string text : {
           "top_k(40); top_p(0.9, 2, true)",
           "top_k(40),top_p(0.9,2,true)",
           "top_k(40);\r\ntop_p(0.9, 2, true);\r\n",
           "llmkit::top_k(40, {}), LK :: top_p(0.9, {.min_keep = 2,}, drop_crossing=true)",
           "lk::top_k(40) | lk::top_p(0.9f, {.min_keep = 2, .drop_crossing = true});",
       }) {
    INFO(text);
    CHECK(same(parse(text), wanted));
  }
  CHECK(same(parse("lk::choose_by(lk::sigmoid(), top_k(8)); normalize()"),
             lk::choose_by(lk::sigmoid() | lk::top_k(8)) | lk::normalize()));
}

TEST_CASE("text without a stage is the empty chain") {
  for (const char* text : {"", " \r\n\t", "\xEF\xBB\xBF"}) CHECK(parse(text).size() == 0);
  CHECK(parse(std::string_view()).size() == 0);
}

TEST_CASE("arguments go by position or by name, in any order") {
  const lk::dynamic_chain wanted = lk::top_p(0.5f, {.min_keep = 2, .drop_crossing = true});
  CHECK(same(parse("top_p(0.5, 2, true)"), wanted));
  CHECK(same(parse("top_p(0.5,2,drop_crossing=true)"), wanted));
  CHECK(same(parse("top_p(drop_crossing=true, min_keep=2, p=0.5)"), wanted));
  CHECK(same(parse("top_p(0.5, 1, false)"), lk::top_p(0.5f)));
}

TEST_CASE("a zero before a comma is no decimal comma where it cannot be one") {
  const arrays a;
  CHECK(same(parse("top_p(0, 9)"), lk::top_p(0, {.min_keep = 9})));
  CHECK(same(parse("top_p(0,min_keep=9)"), lk::top_p(0, {.min_keep = 9})));
  CHECK(same(parse("xtc(0,1)"), lk::xtc(0, 1)));
  CHECK(same(parse("presence_penalty(0,$past,0,8)", a.names), lk::presence_penalty(0, a.past, {0, 8})));
}

TEST_CASE("floats are read as C++ and JSON write them") {
  const auto reads = [](const std::string& number, float value) {
    return same(parse("above(" + number + ")"), lk::above(value));
  };
  CHECK(reads("+1", 1));
  CHECK(reads(".5", 0.5f));
  CHECK(reads("-.5", -0.5f));
  CHECK(reads("5.", 5));
  CHECK(reads("5.f", 5));
  CHECK(reads("0.8f", 0.8f));
  CHECK(reads("1e-3", 1e-3f));
  CHECK(reads("1E+3", 1e3f));
  CHECK(reads("007", 7));
  CHECK(reads("-0", -0.0f));
  CHECK(reads("3.4028235e38", FLT_MAX));
  CHECK(reads("0.800000000000000044408920985006", 0.8f));
  CHECK(reads("inf", INFINITY));
  CHECK(reads("+Inf", INFINITY));
  CHECK(reads("-Infinity", -INFINITY));
  CHECK(reads("NaN", NAN));
}

TEST_CASE("whole numbers are read over their whole range") {
  CHECK(same(parse("top_k(+40)"), lk::top_k(40)));
  CHECK(same(parse("top_k(040)"), lk::top_k(40)));
  CHECK(same(parse("top_k(2147483647)"), lk::top_k(INT32_MAX)));
  CHECK(same(parse("top_k(-2147483648)"), lk::top_k(INT32_MIN)));
}

TEST_CASE("a whole number may be written as a float") {
  for (const std::string number : {"40.0", "40.", "+40.00", "40.0f", "4e1", "4.0E+01", ".4e2", "400e-1"}) {
    INFO(number);
    CHECK(same(parse("top_k(" + number + ")"), lk::top_k(40)));
  }
  CHECK(same(parse("top_k(-1.0)"), lk::top_k(-1)));
  CHECK(same(parse("top_k(-0.0)"), lk::top_k(0)));
  CHECK(same(parse("top_k(2147483647.0)"), lk::top_k(INT32_MAX)));
  CHECK(same(parse("top_p(0.5, min_keep=2.0)"), lk::top_p(0.5f, {.min_keep = 2})));
}

template <class T>
T read(std::string_view text) {
  lk::detail::text::scanner in(text);
  return lk::detail::text::read_value<T>(in, {lk::bindings()}, "the test");
}

TEST_CASE("types that no built-in stage has yet are read too") {
  CHECK(read<lk::param<std::uint64_t>>("18446744073709551615")[0] == UINT64_MAX);
  CHECK_THROWS_AS(read<lk::param<std::uint64_t>>("18446744073709551616"), lk::parse_error);
  CHECK_THROWS_AS(read<lk::param<std::uint64_t>>("-1"), lk::parse_error);
  CHECK(read<std::uint64_t>("9007199254740993.0") == (std::uint64_t{1} << 53) + 1);
  CHECK(read<double>("0.1") == 0.1);
  CHECK(read<short>("-7") == -7);
}

TEST_CASE("the text need not end with a null, and need not outlive the chain") {
  std::string text = "top_k(4)top_k(5)";
  const lk::dynamic_chain parsed = parse(std::string_view(text).substr(0, 8));
  text.assign(100, 'x');
  CHECK(same(parsed, lk::top_k(4)));
}

}  // namespace
}  // namespace llmkit_test
