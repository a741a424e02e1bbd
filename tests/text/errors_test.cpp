// What a mistake in the text is told.
#include <doctest/doctest.h>

#include <cstddef>
#include <llmkit/text.hpp>
#include <string>
#include <string_view>
#include <type_traits>

#include "text/chains.hpp"

namespace llmkit_test {
namespace {

static_assert(std::is_base_of_v<lk::usage_error, lk::parse_error>);

/// `marked` has a `^` before the place of the mistake.
void check_refused(std::string marked, std::string_view reason, const lk::bindings& names = arrays().names) {
  const std::size_t position = marked.find('^');
  marked.erase(position, 1);
  INFO(marked.substr(0, 100));
  try {
    parse(marked, names);
    FAIL_CHECK("it was accepted");
  } catch (const lk::parse_error& error) {
    const std::string message = error.what();
    INFO(message);
    CHECK(error.position() == position);
    CHECK(message.starts_with("llmkit: chain text, position " + std::to_string(position) + ": "));
    CHECK(message.find(reason) != std::string::npos);
    CHECK(message.size() < 200);
  }
}

TEST_CASE("a mistake in the signs says what was expected") {
  check_refused("top_k^", "expected '(' after top_k, but found the end");
  check_refused("top_k ^40", "expected '(' after top_k, but found '40'");
  check_refused("top_k^=40", "expected '('");
  check_refused("top_k(40^", "expected ',' or ')', but found the end");
  check_refused("top_k(4 ^0)", "expected ',' or ')', but found '0'");
  check_refused("top_k(40)^)", "expected '|' or the end, but found ')'");
  check_refused("top_k(40) ^top_p(0.9)", "expected '|' or the end, but found 'top_p'");
  check_refused("top_k(40);^; top_p(0.9)", "expected the name of a stage, but found ';'");
  check_refused("top_k(40),^", "expected the name of a stage, but found the end");
  check_refused("^;", "expected the name of a stage");
  check_refused("^std::top_k(40)", "expected lk or llmkit before '::', but found 'std'");
  check_refused("lk::^", "expected the name of a stage, but found the end");
  check_refused("top_p({}, ^0.9)", "expected name=value");
  check_refused("top_p(0.9, {^2})", "expected .name = value, or '}', but found '2'");
  check_refused("top_p(0.9, {.min_keep ^2})", "expected '=' after .min_keep");
  check_refused("top_p(0.9, {.min_keep = 2^)", "expected ',' or '}', but found ')'");
  check_refused("top_p(0.9, 2, {.^min_keep = 2})", "top_p's min_keep is given twice");
  check_refused("top_k(40) | ^", "expected the name of a stage, but found the end");
  check_refused("top_k(40) |^| top_p(0.9)", "expected the name of a stage, but found '|'");
  check_refused("^\"top_k(40)\"", "expected the name of a stage");
  check_refused("ban($^)", "expected a name after '$'");
  check_refused("\xEF\xBB\xBFtop_k(1)\r\n|^?", "found '?'");
}

TEST_CASE("an unknown name is told the nearest") {
  check_refused("top_k(1) | ^topp(0.9)", "there is no built-in stage 'topp'; the nearest is top_p");
  check_refused("^Top-K(1)", "the nearest is top_k");
  check_refused("^tpo_k(1)", "the nearest is top_k");
  check_refused("^freq(1)", "the nearest is frequency_penalty");
  check_refused("^temprature(1)", "the nearest is temperature");
  check_refused("^repitition_penalty(1)", "the nearest is repetition_penalty");
  check_refused("^top_nsigma(1)", "the nearest is top_n_sigma");
  check_refused("xtc(0.1, ^prob=1)", "the nearest is probability");
  check_refused("top_p(0.9, ^minkeep=2)", "top_p has no argument 'minkeep'; the nearest is min_keep");
  check_refused("dry(1, ^$pst)", "nothing is bound to 'pst'; the nearest name is $past");
  check_refused("dry(1, ^$past)", "nothing is bound to 'past', or to any other name", {});
}

TEST_CASE("a name that is far off, or as near to two, is told no guess") {
  for (const std::string name : {"beam", "x", "min_k", "max_p", "top", "top_", "top_q", "hardcap", "length_penalty"}) {
    check_refused("^" + name + "(1)", "'" + name + "'; docs/text.md lists the stages");
  }
  check_refused("xtc(0.1, 0.5, ^min_keep=2)", "'min_keep'; it takes threshold, probability, protected_ids");
  check_refused("top_p(^k=2)", "'k'; it takes p, min_keep, drop_crossing");

  const lk::bindings names = lk::bindings().bind("t", 1).bind("top_k", 1).bind("top_p", 1);
  CHECK_THROWS_WITH(parse("top_k($k)", names), "llmkit: chain text, position 6: nothing is bound to 'k'");
  CHECK_THROWS_WITH(parse("top_k($top)", names), "llmkit: chain text, position 6: nothing is bound to 'top'");
  check_refused("top_k(^$topk)", "the nearest name is $top_k", names);
}

TEST_CASE("arguments that are missing, repeated or too many") {
  check_refused("top_k( ^)", "expected top_k's k, but found ')'");
  check_refused("dry(0.8^)", "expected dry's history");
  check_refused("top_p(min_keep=2^)", "expected top_p's p");
  check_refused("top_p(0.9,^)", "expected a whole number for top_p's min_keep, but found ')'");
  check_refused("top_p(p=^)", "expected a number for top_p's p");
  check_refused("top_k(1, ^2)", "expected no more than 1 argument for top_k, but found '2'");
  check_refused("top_k(1, ^K=2)", "top_k's k is given twice");
  check_refused("top_p(min_keep=2, ^0.9)", "expected name=value");
}

TEST_CASE("a value of the wrong kind") {
  check_refused("top_k(^0.9)", "expected a whole number for top_k's k, but found '0.9'");
  for (const std::string number : {"40.5", "1e-1", "40.00000000000000000001", "4.0.0", "1e", "1e+-1", "e1", ".", "nan",
                                   "0x10", "inf", "true", "+-1", "++1", "-", "4-0"}) {
    check_refused("top_k(^" + number + ")", "expected a whole number");
  }
  for (const std::string number : {"1.2.3", "1e", ".", "f", ".f", "1ff", "0x1p3", "+-1", "+", "1_0", "infin"}) {
    check_refused("above(^" + number + ")", "expected a number for above's threshold");
  }
  check_refused("top_p(0.9, drop_crossing=^1)", "expected true or false for top_p's drop_crossing");
  check_refused("ban(^2)", "expected the $name of a list of ids for ban's ids, but found '2'");
  check_refused("ban(^[1, 2])",
                "nothing would own this list; give ban's ids as a $name, or read the text with parsed_chain");
  check_refused("dry(1, ^past)", "expected the $name of a history");
}

TEST_CASE("a number that does not fit") {
  check_refused("top_k(^2147483648)", "a whole number from -2147483648 to 2147483647");
  check_refused("top_k(^-2147483649)", "a whole number from");
  for (const std::string number : {"2147483648.0", "3e9", "-3e9", "1e2000000000"}) {
    check_refused("top_k(^" + number + ")", "a whole number from");
  }
  check_refused("above(^1e39)", "a number that fits a float");
  check_refused("above(^1e-60)", "a number that fits a float");
  check_refused("above(^1e99999999999999999999)", "a number that fits a float");
}

TEST_CASE("a decimal comma is not taken for two arguments") {
  check_refused("top_p(0^,9)", "decimal comma; write a point, or else min_keep=");
  check_refused("dynamic_temperature(1, 0^,5)", "decimal comma");
  check_refused("temperature(0,^8)", "no more than 1 argument");
}

TEST_CASE("a binding of the wrong type says what it is") {
  check_refused("dry(1, ^$IDS)", "$ids is a list of ids, but dry's history needs a history");
  check_refused("ban(^$values)", "$values is a list of floats, but ban's ids needs a list of ids");
  check_refused("bitmask(^$ends)", "needs a list of 32-bit mask words");
  check_refused("temperature(^$values)", "needs a float parameter; bind per_row(array)");
  check_refused(
      "mirostat(5, 0.1, ^$adaptive)",
      "is an array of llmkit::adaptive_p_state, but mirostat's state needs an array of llmkit::mirostat_state");
  check_refused("top_k(^$k)", "$k is a float parameter, but top_k's k needs an integer", lk::bindings().bind("k", 0.9));
}

TEST_CASE("what only prints does not parse") {
  check_refused("top_k(1) | ^row_chains($chains)", "row_chains prints, but does not parse");
  check_refused("^soft_cap(...)", "there is no built-in stage 'soft_cap'");
}

TEST_CASE("a stage past the limit is refused by name") {
  std::string text = "top_k(1)";
  for (int i = 1; i < lk::max_stages; ++i) text += "|top_k(1)";
  CHECK(parse(text).size() == lk::max_stages);
  check_refused(text + "|^min_p(0.1)", "min_p would be stage 33; a chain has at most max_stages, 32");
  const std::string one_less = text.substr(std::string("top_k(1)|").size());
  check_refused(one_less + "| ^choose_by()", "choose_by would be stage 33");
  check_refused("choose_by(" + one_less.substr(0, one_less.rfind('|')) + "| ^sigmoid())", "sigmoid would be stage 33");
}

TEST_CASE("choose_by holds one chain, and no other choose_by") {
  check_refused("choose_by ^| top_k(1)", "'(' after choose_by");
  check_refused("choose_by(top_k(1)^", "'|' or the ')' of choose_by");
  check_refused("choose_by(top_k(1) ^top_k(2))", "'|' or the ')' of choose_by");
  check_refused("choose_by(top_k(1);^", "'|' or the ')' of choose_by");
  check_refused("choose_by(top_k(1) | ^choose_by(top_k(2)))", "choose_by cannot hold another choose_by");
  check_refused("choose_by(top_k(1))^)", "'|' or the end");
}

TEST_CASE("huge or unprintable text gets a short, printable message") {
  const std::string huge(60000, 'x');
  check_refused("^" + huge + "(1)", "xxx...'; docs/text.md");
  check_refused("top_k(^" + huge + "=1)", "xxx...'; it takes k");
  check_refused("ban(^$" + huge + ")", "xxx...'");
  check_refused("top_k(^" + std::string(60000, '9') + ")", "999...'");
  check_refused(std::string(lk::max_chain_bytes, ' ') + "^ ", "the text has 65537 bytes; the most is 65536");
  CHECK(parse(std::string(lk::max_chain_bytes, ' ')).size() == 0);
  check_refused("above(^\u22121)", R"(found '\xe2\x88\x92')");
  check_refused("top_k(1)^\x1b[2J", R"(found '\x1b')");
  check_refused(std::string("top_k(1)^") + '\0', R"(found '\x00')");
}

}  // namespace
}  // namespace llmkit_test
