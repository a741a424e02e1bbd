// The arguments of a call as plain data, and the same in a backend's memory.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/arena.hpp"
#include "backend/stored_matrix.hpp"
#include "reference/noise.hpp"
#include "reference/row.hpp"
#include "support/argument.hpp"
#include "support/dice.hpp"
#include "support/stages.hpp"

namespace llmkit_test {

struct test_case {
  matrix rows = {};
  std::vector<stage> chain = {};
  argument<std::uint64_t> seed = 1;
  argument<std::uint64_t> step = 0;
  layout storage = {};
  std::optional<int> first_rows = {};
  bool wide_integers = false;  ///< Whether the tokens and the count of `first_rows` have 64 bits.
  std::string shapes = {};     ///< For messages.

  void add_row(std::string_view shape, int width, dice& random);

  [[nodiscard]] int count() const { return static_cast<int>(rows.size()); }
  [[nodiscard]] bool is_padding(int row) const { return first_rows && row >= *first_rows; }

  [[nodiscard]] reference::row expected(int row, bool fast_math) const;
  [[nodiscard]] reference::noise noise(int row) const;

  friend std::ostream& operator<<(std::ostream& out, const test_case& self);
};

/// What outputs hold before a call.
inline constexpr int unwritten = -7;

struct draws {
  std::vector<std::int64_t> tokens;
  std::vector<float> logprobs;
  std::vector<lk::row_status> status;
};

class stored_draws {
 public:
  stored_draws(arena& memory, int count, bool wide_tokens = false);

  [[nodiscard]] lk::sample_outputs all() const;
  [[nodiscard]] lk::sample_outputs tokens_only() const { return {.tokens = all().tokens}; }
  [[nodiscard]] draws read() const;

 private:
  const arena* memory_;
  std::span<std::int32_t> narrow_tokens_;
  std::span<std::int64_t> wide_tokens_;
  std::span<float> logprobs_;
  std::span<lk::row_status> status_;
};

/// A test may replace any of the public members before a call.
class stored_case {
 public:
  /// Refers to `source`, which must outlive it.
  stored_case(backend& on, const test_case& source);
  stored_case(const stored_case&) = delete;

  draws sample();
  std::vector<std::int64_t> sample_tokens_only();
  matrix apply(layout out = {});

  arena memory;
  stored_matrix scores;
  any_input input;
  any_chain chain;
  lk::rng noise;

 private:
  backend* on_;
  const test_case* source_;
};

}  // namespace llmkit_test
