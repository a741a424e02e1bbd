// Mistakes in a call of `route` that the host can see.
#include <doctest/doctest.h>

#include <cmath>
#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

/// A valid call, for a test to spoil. No refused call may write anything.
class valid_route {
 protected:
  static constexpr int tokens = 3;
  static constexpr int experts = 12;

  valid_route() = default;
  ~valid_route() {
    CHECK(memory.read(ids) == std::vector<int>(ids.size(), unwritten));
    CHECK(memory.read(floats) == std::vector<float>(floats.size(), unwritten));
  }

  void check_refused(const char* reason, const lk::dynamic_chain& chain = {}) const {
    CHECK_REFUSED(reason, under_test().route(chain, {lk::rows(logits, tokens, experts)}, out));
  }

  void ask_for(int columns) {
    out.ids = lk::rows(ids, tokens, columns);
    out.weights = lk::rows(floats, tokens, columns);
  }

  arena memory{under_test()};
  std::span<float> logits = memory.filled<float>(100, 1);
  std::span<float> floats = memory.filled<float>(100, unwritten);
  std::span<int> ids = memory.filled(100, unwritten);
  lk::route_outputs out{.ids = lk::rows(ids, tokens, 2), .weights = lk::rows(floats, tokens, 2)};
};

}  // namespace

TEST_CASE_FIXTURE(valid_route, "groups that do not fit are refused with their numbers") {
  check_refused("top_groups: 5 groups do not divide a row of 12", lk::top_groups({.groups = 5, .keep = 2}));
  check_refused("top_groups: keep is 5; it must be 1 to 4", lk::top_groups({.groups = 4, .keep = 5}));
  check_refused("top_groups: keep is 0", lk::top_groups({.groups = 4, .keep = 0}));
  check_refused("top_groups: groups is 0", lk::top_groups({.groups = 0}));
  check_refused("top_groups: groups is -4", lk::top_groups({.groups = -4}));
  check_refused("top_groups: best is 0", lk::top_groups({.groups = 4, .best = 0}));
  const auto some = lk::top_groups({.groups = 4, .keep = 3});
  check_refused("chain has 5 stages that choose groups; it must have at most 4",
                lk::chain(some, some, some, some, some));
}

TEST_CASE_FIXTURE(valid_route, "k above the experts left is refused with the numbers") {
  const auto half = lk::top_groups({.groups = 4, .keep = 2});
  check_refused("top_k: k is 7, but 2 of 4 groups leave only 6 of the 12 experts", lk::choose_by(half | lk::top_k(7)));
  check_refused("top_k: k is 13, but there are only 12 experts", lk::top_k(13));
  ask_for(7);
  check_refused("is 7, but 2 of 4 groups leave only 6 of the 12 experts", half);
  ask_for(13);
  check_refused("is 13, but there are only 12 experts");
}

TEST_CASE_FIXTURE(valid_route, "ids must be as wide as the last top_k and the shared experts together") {
  check_refused("ids has width 2; with top_k(1) and 0 shared experts it must have 1", lk::top_k(2) | lk::top_k(1));
  check_refused("ids has width 2; with top_k(3) and 0 shared experts it must have 3", lk::top_k(3) | lk::top_k(0));
  out.shared = {.count = 1};
  check_refused("ids has width 2; with top_k(2) and 1 shared experts it must have 3", lk::choose_by(lk::top_k(2)));
}

TEST_CASE_FIXTURE(valid_route, "a bias that is to choose needs a cut") {
  const auto bias = lk::bias(logits.first(experts));
  check_refused("put top_k(2) after the bias", lk::sigmoid() | lk::choose_by(bias) | lk::normalize());
  check_refused("put top_k(2) after the bias", lk::choose_by(bias | lk::top_groups({.groups = 4, .keep = 2})));

  const auto chosen = lk::rows(memory.filled(2 * tokens, unwritten), tokens, 2);
  for (const lk::dynamic_chain& sound :
       {lk::dynamic_chain(bias), lk::dynamic_chain(lk::top_k(2) | lk::choose_by(bias)),
        lk::dynamic_chain(lk::choose_by(bias | lk::top_groups({.groups = 6, .keep = 1})))}) {
    CHECK_NOTHROW(under_test().route(sound, {lk::rows(logits, tokens, experts)}, {.ids = chosen}));
  }
}

TEST_CASE_FIXTURE(valid_route, "routing stages refuse bad arguments") {
  check_refused("bias: values has 11 entries a row; it must have 12", lk::bias(logits.first(11)));
  check_refused("bias: values is null", lk::bias(static_cast<const float*>(nullptr)));
  check_refused("scale_each: factors has 11 entries a row; it must have 12", lk::scale_each(logits.first(11)));
  check_refused("clamped_normalize: min_sum is -1", lk::clamped_normalize(-1));
  check_refused("sparse_mixer: jitter is -1", lk::sparse_mixer(-1));
  check_refused("softcap: cap is -1", lk::softcap(-1));
  check_refused("normalize: epsilon is -1", lk::normalize(-1));
  check_refused("scale: factor is inf", lk::scale(INFINITY));
  check_refused("choose_by cannot hold another choose_by", lk::choose_by(lk::choose_by(lk::top_k(2))));
}

TEST_CASE_FIXTURE(valid_route, "outputs of the wrong shape are refused") {
  SUBCASE("no ids") {
    out.ids = {};
    check_refused("route has no ids to write");
  }
  SUBCASE("too few rows") {
    out.ids = lk::rows(ids, 2, 2);
    check_refused("ids has size 2; it must hold 3");
  }
  SUBCASE("unlike widths") {
    out.weights = lk::rows(floats, tokens, 3);
    check_refused("weights has width 3; it must have 2");
  }
  SUBCASE("no column for a routed expert") {
    out.shared = {.count = 2};
    check_refused("ids has width 2; with 2 shared experts it must be 3 to");
  }
  SUBCASE("bad shared experts") {
    out.shared = {.count = -1};
    check_refused("shared.count is -1");
    out.shared = {.count = 1, .weight = NAN};
    check_refused("shared.weight is nan");
  }
  SUBCASE("weights over the logits") {
    out.weights = lk::rows(logits, tokens, 2);
    check_refused("overlap");
  }
}

}  // namespace llmkit_test
