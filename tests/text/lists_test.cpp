// Lists that the text spells out, and the `parsed_chain` that owns them.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/text.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/chains.hpp"

namespace llmkit_test {
namespace {

using lists = std::vector<std::vector<double>>;

template <class Parsed>
concept gives_chain = requires { std::declval<Parsed>().chain(); };

static_assert(gives_chain<const lk::parsed_chain&> && !gives_chain<lk::parsed_chain>);

lk::parsed_chain owned(std::string_view text, const lk::bindings& names = {}) {
  lk::cpu on;
  return {on, text, names};
}

/// What the chain's stages read from each of their lists that is given.
lists lists_in(const lk::parsed_chain& parsed) {
  lists found;
  auto read = [&]<class T>(const char* /*name*/, [[maybe_unused]] const T& member, const auto&... /*default*/) {
    if constexpr (lk::detail::text::is_list<T>) {
      if (member.given()) found.emplace_back();
      for (int i = 0; i < member.width(); ++i) found.back().push_back(static_cast<double>(member[0][i]));
    }
  };
  lk::detail::link_traits<lk::dynamic_chain>::for_each(parsed.chain(), [&](auto stage) {
    if constexpr (!lk::detail::is_choice_edge<decltype(stage)>) stage.arguments(read);
  });
  return found;
}

/// `marked` has a `^` before the place of the mistake.
void check_refused(std::string marked, const char* reason) {
  const std::size_t position = marked.find('^');
  marked.erase(position, 1);
  INFO(marked);
  try {
    owned(marked, arrays().names);
    FAIL_CHECK("it was accepted");
  } catch (const lk::parse_error& error) {
    CHECK(error.position() == position);
    CHECK(error.what() == doctest::Contains(reason));
  }
}

TEST_CASE("every kind of list may be spelled out") {
  const arrays a;
  CHECK(lists_in(owned("ban([2, 7])")) == lists{{2, 7}});
  CHECK(lists_in(owned("allow( [ +3,4e1 ,\n-1, ] )")) == lists{{3, 40, -1}});
  CHECK(lists_in(owned("logit_bias(values=[0.5f, -inf], ids=[1, 2])")) == lists{{1, 2}, {0.5, -INFINITY}});
  CHECK(lists_in(owned("bitmask([4294967295, 0]) | bitmask([])")) == lists{{4294967295, 0}, {}});
  CHECK(lists_in(owned("choose_by(pick([5]) | ban($ids)) | ban([6])", a.names)) == lists{{5}, {1, 2, 3, 4}, {6}});
  CHECK(lists_in(owned("lk::dry(1, $past, {.breakers = [4, 5], .breaker_ends = [2]})", a.names)) == lists{{4, 5}, {2}});
}

TEST_CASE("the lists outlive the text and the place, and last as long as any copy") {
  std::optional<lk::parsed_chain> first = owned(std::string("ban([2, 7]) | top_k(1)"));
  const lk::parsed_chain copy = *first;
  CHECK(same(copy.chain(), first->chain()));
  first = owned("ban([8, 9])");
  CHECK(lists_in(*first) == lists{{8, 9}});
  first.reset();
  CHECK(lists_in(copy) == lists{{2, 7}});
}

TEST_CASE("a parsed chain prints its own lists, and the names of the others") {
  const arrays a;
  const std::string text = "logit_bias([1, 2], [0.1, nan]) | ban($ids) | allow([]) | xtc(0.1, 1, protected_ids=[1, 2])";
  CHECK(lk::to_string(owned(text, a.names), a.names) == text);
  CHECK(lk::to_string(owned("BAN([+2,7.0,])")) == "ban([2, 7])");
  CHECK(lk::to_string(lk::parsed_chain()).empty());
}

TEST_CASE("random lists print as text that reads back the same") {
  for (int number = 0; number < 100; ++number) {
    dice luck = dice_for(number);
    lists expected(2);
    std::string ids;
    std::string values;
    for (int left = luck.below(40); left > 0; --left) {
      const auto id = static_cast<std::int32_t>(luck.bits());
      const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(luck.bits()) & ~(1u << 23));  // it is finite
      expected[0].push_back(id);
      expected[1].push_back(value);
      ids += lk::detail::text_of(id, left > 1 ? ", " : "");
      values += lk::detail::text_of(value, left > 1 ? ", " : "");
    }
    const std::string text = lk::detail::text_of("logit_bias([", ids, "], [", values, "])");
    const lk::parsed_chain parsed = owned(text);
    CHECK(lists_in(parsed) == expected);
    CHECK(lk::to_string(parsed) == text);
  }
}

TEST_CASE("a list may fill the text") {
  std::string text = "ban([7";
  while (text.size() + 4 <= lk::max_chain_bytes) text += ",7";
  CHECK(lists_in(owned(text + "])")) == lists{std::vector<double>((lk::max_chain_bytes - 6) / 2, 7)});
}

TEST_CASE("a mistake in a list says what was expected") {
  check_refused("ban(^2)", "expected '[' or the $name of a list of ids for ban's ids, but found '2'");
  check_refused("ban([2 ^7])", "expected ',' or ']', but found '7'");
  check_refused("ban([2, 7^)", "expected ',' or ']', but found ')'");
  check_refused("ban([2,^", "expected a whole number for ban's ids, but found the end");
  check_refused("ban([^,])", "expected a whole number");
  check_refused("ban([^0.5])", "expected a whole number for ban's ids, but found '0.5'");
  check_refused("ban([^[2]])", "but found '['");
  check_refused("ban([^$ids])", "but found '$'");
  check_refused("ban([^2147483648])", "a whole number from -2147483648 to 2147483647");
  check_refused("logit_bias([1], [^1e39])", "a number that fits a float for logit_bias's values");
  check_refused("top_k(^[1])", "expected a whole number for top_k's k");
  check_refused("dry(1, ^[1, 2])", "expected the $name of a history");
}

}  // namespace
}  // namespace llmkit_test
