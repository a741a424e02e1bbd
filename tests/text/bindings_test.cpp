// What can be bound to a name, and what it then stands for.
#include <doctest/doctest.h>

#include <array>
#include <llmkit/core/rows.hpp>
#include <llmkit/text.hpp>
#include <span>
#include <string>
#include <vector>

#include "support/refusal.hpp"
#include "text/chains.hpp"

namespace llmkit_test {
namespace {

using lk::detail::text::bindable;

static_assert(bindable<std::vector<int>&> && bindable<const std::vector<float>&> && bindable<std::span<const int>>);
static_assert(!bindable<std::vector<int>> && !bindable<std::array<float, 2>>, "these would dangle");
static_assert(!bindable<std::vector<lk::mirostat_state>>, "so would this");
static_assert(!bindable<int*> && !bindable<std::vector<double>&> && !bindable<std::string&>);

template <class Value>
lk::dynamic_chain with_x(std::string_view text, Value&& value) {
  return parse(text, lk::bindings().bind("x", std::forward<Value>(value)));
}

TEST_CASE("a name stands for any form of parameter") {
  arrays a;
  CHECK(same(with_x("top_k($x) | above($x)", 40), lk::top_k(40) | lk::above(40)));
  CHECK(same(with_x("top_p($x)", 0.9), lk::top_p(0.9f)));
  CHECK(same(with_x("top_p(1, drop_crossing=$x)", true), lk::top_p(1, {.drop_crossing = true})));
  CHECK(same(with_x("top_p($x)", lk::param<float>(0.5f)), lk::top_p(0.5f)));
  CHECK(same(with_x("top_p($x)", lk::on_device(a.values.data())), lk::top_p(lk::on_device(a.values.data()))));
  CHECK(same(with_x("top_k($x)", lk::per_row(a.ends, a.ids)), lk::top_k(lk::per_row(a.ends, a.ids))));
  CHECK_REFUSED("needs a float parameter", with_x("top_p($x)", lk::per_row(a.ids)));
  CHECK_REFUSED("$x is a plain bool", with_x("top_k($x)", true));
}

TEST_CASE("a name stands for any form of list or history") {
  arrays a;
  const int plain[] = {7, 8};
  const auto table = lk::rows(a.ids, 2, 2);
  CHECK(same(with_x("ban($x)", plain), lk::ban(plain)));
  CHECK(same(with_x("ban($x)", std::span(a.ends)), lk::ban(a.ends)));
  CHECK(same(with_x("ban($x)", lk::id_list(a.ids)), lk::ban(a.ids)));
  CHECK(same(with_x("ban($x) | bitmask($x)", table), lk::ban(table) | lk::bitmask(table)));
  CHECK(same(with_x("allow($x)", lk::per_row(table, a.ends)), lk::allow(lk::per_row(table, a.ends))));

  lk::bindings names;
  names.bind("past", {.tokens = table, .prompt_length = 1});
  CHECK(same(parse("dry(1, $past)", names), lk::dry(1, {.tokens = table, .prompt_length = 1})));
}

TEST_CASE("a penalty takes the form that its name is bound to") {
  arrays a;
  CHECK(same(parse("presence_penalty(skip_prompt=true, counts=$seen, penalty=2) | presence_penalty(1, $past)", a.names),
             lk::presence_penalty(2, a.seen, {.skip_prompt = true}) | lk::presence_penalty(1, a.past)));
  CHECK(same(parse("presence_penalty(1, $past) | presence_penalty(2, $seen, {.skip_prompt = true})", a.names),
             lk::presence_penalty(1, a.past) | lk::presence_penalty(2, a.seen, {.skip_prompt = true})));
  CHECK_REFUSED("$seen is token counts, but dry's history needs a history", parse("dry(1, $seen)", a.names));
}

TEST_CASE("a name stands for any form of state that may be written") {
  arrays a;
  const char* const text = "mirostat(5, 1, $x)";
  CHECK(same(with_x(text, a.mirostat.data()), lk::mirostat(5, 1, a.mirostat.data())));
  CHECK(same(with_x(text, lk::per_row(a.mirostat, a.ids)), lk::mirostat(5, 1, lk::per_row(a.mirostat, a.ids))));
  CHECK_REFUSED("$x is an array of const llmkit::mirostat_state", with_x(text, std::as_const(a.mirostat)));
}

TEST_CASE("a name must be an identifier, and new") {
  lk::bindings names;
  for (const char* name : {"", "$k", "2k", "a b", "a-b", "\xC3\xA9"})
    CHECK_REFUSED("bind: name is", names.bind(name, 1));
  CHECK_REFUSED("1 to 64 letters", names.bind(std::string(65, 'k'), 1));
  names.bind(std::string(64, 'k'), 1).bind("_K2", 2);
  CHECK_REFUSED("$_k2 is bound already", names.bind("_k2", 3));
  CHECK(same(parse("top_k($_k2)", names), lk::top_k(2)));
}

TEST_CASE("a copy of a table is a table of its own") {
  lk::bindings shared;
  shared.bind("k", 1);
  lk::bindings own = shared;
  own.bind("p", 0.5f);
  CHECK(same(parse("top_k($k) | top_p($p)", own), lk::top_k(1) | lk::top_p(0.5f)));
  CHECK_REFUSED("nothing is bound to 'p'", parse("top_p($p)", shared));
}

}  // namespace
}  // namespace llmkit_test
