// The fixture of the tests of mistakes that the host can see.
#pragma once

#include <doctest/doctest.h>

#include <span>
#include <vector>

#include "support/checks.hpp"
#include "support/refusal.hpp"

namespace llmkit_test {

/// A valid call of each operation, for a test to spoil.
class valid_call {
 protected:
  static constexpr int count = 3;
  static constexpr int width = 10;

  valid_call() = default;
  ~valid_call() {
    CHECK(difference(drawn_.read(), blank_draws_) == "");
    CHECK(memory.read(floats) == std::vector<float>(floats.size(), unwritten));
  }

  void sample() const { under_test().sample(chain, input, noise, out); }
  void apply(const lk::row_span<float>& into) const { under_test().apply(chain, input, into); }

  /// Both operations refuse the call as it stands.
  void check_both_refuse(const char* reason) const {
    CHECK_REFUSED(reason, sample());
    CHECK_REFUSED(reason, apply(lk::rows(floats, count, width)));
  }

  void check_chain_refused(const char* reason, const lk::dynamic_chain& spoilt) {
    chain = spoilt;
    check_both_refuse(reason);
  }

  arena memory{under_test()};
  std::span<float> floats = memory.filled<float>(100, unwritten);
  std::span<float> logits = memory.filled<float>(100, 1);
  std::span<int> ints = memory.filled(count, 1);

 private:
  stored_draws drawn_{memory, count};
  draws blank_draws_ = drawn_.read();

 protected:
  any_chain chain = lk::dynamic_chain(lk::top_k(2));
  any_input input{lk::rows(logits, count, width)};
  lk::rng noise{.seed = 1, .step = 0};
  lk::sample_outputs out = drawn_.all();
};

template <class T>
inline constexpr T* null = nullptr;

}  // namespace llmkit_test
