#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <llmkit/io/json.hpp>
#include <string>
#include <vector>

#include "io/bad_file.hpp"
#include "support/dice.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using lk::detail::json_value;

json_value parse(const std::string& text, lk::detail::json_rules rules = {}) {
  return lk::detail::parse_json(text, "f.json", rules);
}

TEST_CASE("a byte order mark and CRLF read, and null is as good as missing") {
  const json_value root = parse("\xEF\xBB\xBF{\r\n  \"b\": null,\r\n  \"a\": 1\r\n}\r\n");
  CHECK(root["a"].as_whole<int>() == 1);
  CHECK_FALSE(root["b"].given());
  CHECK_FALSE(root["c"].given());
  CHECK(root.keys() == std::vector<std::string>{"a"});
}

TEST_CASE("Python's numbers read, and nothing else is taken for them") {
  const json_value list =
      parse(R"([NaN,Infinity, -Infinity, 0E0, 0E000000, -0E000000, 1E2, "NaN \" Infinity E\\", NaN])");
  CHECK(std::isnan(list.item(0).as_real()));
  CHECK(list.item(1).as_real() == INFINITY);
  CHECK(list.item(2).as_real() == -INFINITY);
  for (const int zero : {3, 4, 5}) CHECK(list.item(zero).as_real() == 0);
  CHECK(list.item(6).as_real() == 100);
  CHECK(list.item(7).as_string() == "NaN \" Infinity E\\");
  CHECK(std::isnan(list.item(8).as_real()));

  for (const char* text : {"[1NaN]", "[NaN1]", "[-NaN]", "[1.Infinity]", "[+Infinity]", "[nan]", "{NaN: 1}"}) {
    CHECK_BAD_FILE("f.json: it is not valid JSON", parse(text));
  }
  CHECK_BAD_FILE("line 2, column 17", parse("[NaN,\n-Infinity, NaN, ]"));
}

TEST_CASE("whole numbers are exact, however they are written") {
  CHECK(parse("50.0").as_whole<int>() == 50);
  CHECK(parse("-5e1").as_whole<int>() == -50);
  CHECK(parse("18446744073709551615").as_whole<std::uint64_t>() == UINT64_MAX);
  CHECK(parse("-9223372036854775808").as_whole<std::int64_t>() == INT64_MIN);
  CHECK(parse("9007199254740991.0").as_whole<std::uint64_t>() == (std::uint64_t{1} << 53) - 1);
  for (const char* text : {"18446744073709551616", "9007199254740993.0", "-1", "0.5", "NaN", "Infinity", "true"}) {
    CHECK_BAD_FILE("a whole number from 0 to 18446744073709551615", parse(text).as_whole<std::uint64_t>());
  }
  CHECK(parse("3").as_whole(3, 3) == 3);
  CHECK_BAD_FILE("from 3 to 3", parse("2").as_whole(3, 3));
  CHECK_BAD_FILE("from 3 to 3", parse("4").as_whole(3, 3));
  CHECK_BAD_FILE("to 2147483647", parse("2147483648").as_whole<int>());
}

TEST_CASE("an error names the file, the path, the value and what was expected") {
  const json_value a = parse(R"({"a": {"b": [1, "x", null, -Infinity], "\u001b": {}}})")["a"];
  CHECK_BAD_FILE("llmkit: f.json: a.b[0] is 1; it must be true or false", a["b"].item(0).as_flag());
  CHECK_BAD_FILE("a.b[1] is \"x\"; it must be a number", a["b"].item(1).as_real());
  CHECK_BAD_FILE("a.b[2] is null; it must be a string", a["b"].item(2).as_string());
  CHECK_BAD_FILE("a.b[3] is -inf; it must be a list", a["b"].item(3).size());
  CHECK_BAD_FILE("a.b[4] is missing; it must be a number", a["b"].item(4).as_real());
  CHECK_BAD_FILE("a.b is a list of 4; it must be an object", a["b"]["c"]);
  CHECK_BAD_FILE("a.? is an object; it must be a list", a["\x1b"].size());
  CHECK_BAD_FILE("its JSON is 7; it must be an object", parse("7").keys());
}

TEST_CASE("the last of two equal keys counts, unless they must be unique") {
  const std::string text = R"({"a": {"x": 1}, "b": {"x": 2}, "a": 3})";
  CHECK(parse(text)["a"].as_whole<int>() == 3);
  CHECK_BAD_FILE("the key \"a\" occurs twice", parse(text, {.unique_keys = true}));
}

TEST_CASE("nesting and size, at their limits and past them") {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(parse(nested(lk::max_json_depth)).size() == 1);
  CHECK_BAD_FILE("nest at most 64 deep", parse(nested(lk::max_json_depth + 1)));
  CHECK_BAD_FILE("nest at most 64 deep", parse(nested(100'000)));
  CHECK(parse('"' + nested(100) + '"').as_string().size() == 200);

  CHECK(parse("[10]", {.max_bytes = 4}).size() == 1);
  CHECK_BAD_FILE("it has 5 bytes; it must have at most 4", parse("[100]", {.max_bytes = 4}));
}

TEST_CASE("nothing may follow the value, not even after a zero byte") {
  CHECK_BAD_FILE("not valid JSON", parse("{} {}"));
  CHECK_BAD_FILE("byte 2 of its JSON is zero", parse(std::string("{}\0x", 4)));
}

nlohmann::json random_value(dice& roll, int depth) {
  std::string text;
  for (int n = roll.below(4); n > 0; --n) text += roll.one_of({"NaN", "-Infinity", "E", "\"", "\\", ",", "[", "\n"});
  const int kind = roll.below(depth < 4 ? 8 : 5);
  if (kind == 0) return text;
  if (kind == 1) return roll.bits();
  if (kind == 2) return std::ldexp(roll.normal(), roll.below(400) - 200);
  if (kind == 3) return roll.chance(0.5);
  if (kind == 4) return nullptr;
  nlohmann::json inner = nlohmann::json::array();
  for (int n = roll.below(4); n > 0; --n) inner.push_back(random_value(roll, depth + 1));
  if (kind == 5) return inner;
  return {{text, inner}, {"last", random_value(roll, depth + 1)}};
}

TEST_CASE("random values read back, and no beginning of them does") {
  for (int number = 0; number < 200; ++number) {
    dice roll = dice_for(number);
    const nlohmann::json value = nlohmann::json::array({random_value(roll, 0), random_value(roll, 0)});
    const std::string text = value.dump(roll.one_of({-1, 2}));
    CAPTURE(text);
    CHECK(parse(text).equals(value));
    CHECK_BAD_FILE("f.json: it is not valid JSON", parse(text.substr(0, roll.below(std::ssize(text)))));
  }
}

TEST_CASE("whatever the bytes, a message is one short printable line") {
  for (int number = 0; number < 200; ++number) {
    dice roll = dice_for(number);
    std::string text = "[\"" + std::string(roll.below(2000), 'x');
    for (int n = 0; n < 3; ++n) text += static_cast<char>(roll.below(256));
    std::string message;
    try {
      parse(text);
    } catch (const lk::file_error& error) {
      message = error.what();
    }
    CHECK(message.starts_with("llmkit: f.json: "));
    CHECK(message.size() < 300);
    CHECK(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; }));
  }
}

}  // namespace
}  // namespace llmkit_test
