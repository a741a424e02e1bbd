// DRY's breakers of several tokens. The random chains have them too.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "support/one_row.hpp"
#include "support/valid_call.hpp"

namespace llmkit_test {
namespace {

using token_list = std::vector<std::int64_t>;

/// What token 3 loses, with the multiplier 1 and the base 2.
float loss_after(const token_list& text, const id_table& breakers, const id_table& ends) {
  const stage penalty = dry(1, {text}, {.base = 2, .breakers = breakers, .breaker_ends = ends});
  return std::round(-left_by({penalty}, scores(8)).at(3) * 1000) / 1000;
}

}  // namespace

TEST_CASE("breakers of several tokens end a run only where they are whole") {
  CHECK(loss_after({4, 5, 1, 2, 3, 0, 4, 5, 1, 2}, {4, 5}, {2}) == 1);
  CHECK(loss_after({6, 5, 1, 2, 3, 0, 6, 5, 1, 2}, {4, 5}, {2}) == 4);
  CHECK(loss_after({5, 4, 1, 2, 3, 0, 5, 4, 1, 2}, {4, 5}, {2}) == 4);
  CHECK(loss_after({1, 2, 4, 3, 0, 1, 2, 4}, {4, 5}, {2}) == 2);
  CHECK(loss_after({1, 2, 4, 5, 3, 0, 1, 2, 4, 5}, {4, 5}, {2}) == 0);
}

TEST_CASE("of overlapping breakers, the one that ends last counts") {
  const token_list text{4, 5, 6, 1, 2, 3, 0, 4, 5, 6, 1, 2};
  CHECK(loss_after(text, {5}, {1}) == 2);
  CHECK(loss_after(text, {5, 4, 5, 6}, {1, 4}) == 1);
}

TEST_CASE("only breakers of one token are never penalised") {
  const token_list text{1, 2, 3, 0, 1, 2};
  CHECK(loss_after(text, {4, 5, 3}, {2, 3}) == 0);
  CHECK(loss_after(text, {4, 3, 3, 5}, {2, 4}) == 1);
}

TEST_CASE("breakers whose ends are padding, or whose ends' slot is off, are none") {
  const token_list text{4, 5, 1, 2, 3, 0, 4, 5, 1, 2};
  CHECK(loss_after(text, {4, 5}, {2, 0, 0}) == 1);
  CHECK(loss_after(text, {4, 5}, {0, 3}) == 4);
  CHECK(loss_after(text, {4, 5}, id_table::by_row({{2}}, {-1})) == 4);
}

TEST_CASE_FIXTURE(valid_call, "the ends of breakers need their breakers, and must cover the rows") {
  check_chain_refused("dry has breaker_ends but no breakers", lk::dry(1, {ints}, {.breaker_ends = ints}));
  check_chain_refused("breaker_ends is empty", lk::dry(1, {ints}, {.breakers = ints, .breaker_ends = ints.first(0)}));
  check_chain_refused("dry: breaker_ends has size 2",
                      lk::dry(1, {ints}, {.breakers = ints, .breaker_ends = lk::rows(ints, 2, 1)}));
}

}  // namespace llmkit_test
