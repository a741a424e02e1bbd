// The arguments of a call as plain data, and the same in a backend's memory.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <variant>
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
  bool wide_integers = false;    ///< Whether ids, ranks and the count of `first_rows` have 64 bits.
  bool as_row_chains = false;    ///< Whether the chain reaches the library in `row_chains`.
  bool as_narrow_chain = false;  ///< Whether it does as a `narrow_chain`, which only `route` takes.
  std::optional<int> top = {};   ///< If it is set, the checks also score tokens, and list so many entries.
  std::string shapes = {};       ///< For messages.

  void add_row(std::string_view shape, int width, dice& random);

  [[nodiscard]] int count() const { return static_cast<int>(rows.size()); }
  [[nodiscard]] bool is_padding(int row) const { return first_rows && row >= *first_rows; }

  [[nodiscard]] reference::row expected(int row, bool fast_math) const;
  [[nodiscard]] reference::noise noise(int row) const;

  friend std::ostream& operator<<(std::ostream& out, const test_case& self);
};

/// Whether `score_tokens` and `apply` are compiled for this case, and for the same type of score. Sums over scores of
/// different types may differ in the last bit.
bool can_score(const test_case& call);

/// What outputs hold before a call.
inline constexpr int unwritten = -7;

struct draws {
  std::vector<std::int64_t> tokens;
  std::vector<float> logprobs;
  std::vector<lk::row_status> status;
  std::vector<matrix> states = {};  ///< For each stage with state, the fields that the draw left for each row.
};

struct scored_tokens {
  std::vector<std::int64_t> tokens;
  std::vector<float> logprobs;
  std::vector<std::int64_t> ranks;
  std::vector<std::int64_t> top_ids;  ///< Row after row.
  std::vector<float> top_logprobs;
  std::vector<lk::row_status> status;
  std::vector<matrix> states = {};  ///< As in `draws`, if the tokens were drawn.
  std::vector<float> entropy = {};  ///< If they were given.
};

/// A list of tokens for each row, row after row.
struct scored_lists {
  std::vector<std::int64_t> tokens = {};
  std::vector<float> logprobs = {};
  std::vector<std::int64_t> ranks = {};
};

/// An array of 32-bit or of 64-bit ids.
class stored_ids {
 public:
  stored_ids(arena& memory, const std::vector<std::int64_t>& ids, bool wide);

  /// Calls `use` with a span of the one type or the other.
  template <class Use>
  auto visit(Use use) const {
    return std::visit(use, ids_);
  }

  [[nodiscard]] std::vector<std::int64_t> read() const;

 private:
  const arena* memory_;
  std::variant<std::span<std::int32_t>, std::span<std::int64_t>> ids_;
};

class stored_draws {
 public:
  stored_draws(arena& memory, int count, bool wide_tokens = false);

  [[nodiscard]] lk::sample_outputs all() const;
  [[nodiscard]] lk::sample_outputs tokens_only() const { return {.tokens = all().tokens}; }
  [[nodiscard]] draws read() const;

 private:
  const arena* memory_;
  stored_ids tokens_;
  std::span<float> logprobs_;
  std::span<lk::row_status> status_;
};

/// A test may replace any of the public members before a call. Every call starts from the case's own states.
class stored_case {
 public:
  /// Refers to `source`, which must outlive it.
  stored_case(backend& on, const test_case& source);
  stored_case(const stored_case&) = delete;

  draws sample();
  draws sample_tokens_only();
  matrix apply(layout out = {});
  scored_tokens score(const std::vector<std::int64_t>& tokens, int top);
  scored_lists score_lists(const std::vector<std::int64_t>& tokens);
  scored_tokens sample_and_score(int top, bool raw);

  /// Returns the stages' states as they are now, and puts back the case's own.
  std::vector<matrix> take_states();

  [[nodiscard]] backend& on() const { return *on_; }
  [[nodiscard]] const test_case& source() const { return *source_; }

  arena memory;
  stored_matrix scores;
  any_input input;
  any_chain chain;
  lk::rng noise;

 private:
  template <class Fill>
  scored_tokens with_score_outputs(const std::vector<std::int64_t>& tokens, int top, Fill fill);

  backend* on_;
  const test_case* source_;
  std::vector<std::function<matrix()>> state_takers_;
};

}  // namespace llmkit_test
