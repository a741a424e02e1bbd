// How static chains, users' stages and arrays print.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <llmkit/text.hpp>
#include <string>
#include <utility>
#include <vector>

#include "support/refusal.hpp"
#include "text/chains.hpp"

namespace llmkit_test {
namespace {

struct identity {
  float operator()(float score, lk::coord /*at*/) const { return score; }
};

template <class T>
struct wrapper : identity {};

struct only_named : identity {
  static constexpr const char* name = "soft_cap";
};

struct name_is_data : identity {
  const char* name = nullptr;
};

struct counter {
  int draws = 0;
};

struct everything : identity {
  static constexpr const char* name = "mine";

  double scale = 0.1;
  lk::param<std::uint64_t> salt = UINT64_MAX;
  lk::row_state<counter> counters;
  const float* table = nullptr;
  float floor = 0;
  int rounds = 3;

  void arguments(auto& each) {
    each("scale", scale);
    each("salt", salt);
    each("counters", counters);
    each("table", table);
    each("floor", floor, 0);
    each("rounds", rounds, 1);
  }
};

template <class T>
concept prints = requires(const T& value) { lk::to_string(value); };

static_assert(!prints<int> && !prints<lk::history>, "they are left to a user's own to_string");

TEST_CASE("static, dynamic and nested chains print alike") {
  const auto fixed = lk::top_k(40) | lk::chain(lk::top_p(0.95f), lk::chain()) | lk::temperature(0.8f);
  const std::string text = "top_k(40) | top_p(0.95) | temperature(0.8)";
  CHECK(lk::to_string(fixed) == text);
  CHECK(to_string(lk::dynamic_chain(fixed) | lk::dynamic_chain() | lk::min_p(0)) == text + " | min_p(0)");
  CHECK(lk::to_string(lk::chain()).empty());
}

TEST_CASE("floats print with the fewest digits that read back") {
  CHECK(lk::to_string(lk::above(0.1f)) == "above(0.1)");
  CHECK(lk::to_string(lk::above(std::nextafter(1.0f, 2.0f))) == "above(1.0000001)");
  CHECK(lk::to_string(lk::above(1e-7f)) == "above(1e-07)");
  CHECK(lk::to_string(lk::above(-INFINITY)) == "above(-inf)");
  CHECK(lk::to_string(lk::above(-NAN)) == "above(nan)");
}

TEST_CASE("equal values share a name, and others get new ones") {
  arrays a;
  const lk::history other{.tokens = a.ids, .length = 2};
  const auto chain = lk::dry(1, a.past) | lk::dry(2, other) | lk::dry(3, a.past) | lk::top_k(lk::per_row(a.ids));
  CHECK(lk::to_string(chain) == "dry(1, $history) | dry(2, $history_2) | dry(3, $history) | top_k($k)");
  CHECK(lk::to_string(chain, a.names) == "dry(1, $past) | dry(2, $history) | dry(3, $past) | top_k($k)");
}

TEST_CASE("a new name avoids those that are taken, and only a table that is not const keeps it") {
  const arrays a;
  lk::bindings names;
  names.bind("IDS", 1).bind("ids_2", a.values);
  CHECK(lk::to_string(lk::ban(a.ids), std::as_const(names)) == "ban($ids_3)");
  CHECK_REFUSED("nothing is bound", parse("ban($ids_3)", names));
  CHECK(lk::to_string(lk::ban(a.ids), names) == "ban($ids_3)");
  CHECK(same(parse("ban($ids_3)", names), lk::ban(a.ids)));
}

TEST_CASE("a user's stage prints what it says of itself") {
  CHECK(lk::to_string(identity{}) == "identity(...)");
  CHECK(lk::to_string(wrapper<lk::coord>{}) == "wrapper<llmkit::coord>(...)");
  CHECK(lk::to_string(name_is_data{}) == "name_is_data(...)");
  CHECK(lk::to_string(only_named{} | lk::top_k(1)) == "soft_cap(...) | top_k(1)");

  std::vector<counter> counters(2);
  everything stage;
  stage.counters = counters;
  CHECK(lk::to_string(stage, lk::bindings().bind("seen", counters)) ==
        "mine(0.1, 18446744073709551615, $seen, ..., rounds=3)");
}

TEST_CASE("row_chains prints its array") {
  std::vector<lk::dynamic_chain> chains(2, lk::top_k(1));
  const auto chain = lk::row_chains(lk::per_row(chains), 0) | lk::top_k(5);
  CHECK(lk::to_string(chain) == "row_chains($chains) | top_k(5)");
  CHECK(lk::to_string(chain, lk::bindings().bind("requests", chains)) == "row_chains($requests) | top_k(5)");
}

}  // namespace
}  // namespace llmkit_test
