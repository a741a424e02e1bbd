// The state of a decode loop as plain data and in a backend's memory, and random checks of `advance` and `pad_mask`.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <vector>

#include "support/dice.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

using token_list = std::vector<std::int64_t>;

struct sequence_data {
  token_list tokens = {};
  lk::finish_reason finished = lk::finish_reason::none;
  std::int64_t step = 0;

  bool operator==(const sequence_data&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const sequence_data& self);
};

struct loop_case {
  std::vector<sequence_data> sequences = {};  ///< By slot.
  int capacity = 16;
  token_list slots = {};  ///< By row; or none.
  int prompt_length = 0;
  token_list end_tokens = {};
  std::vector<token_list> stop_sequences = {};
  int max_length = INT32_MAX;
  int max_new_tokens = INT32_MAX;
  int min_tokens = 0;
  bool has_steps = true;
  bool wide = false;  ///< Whether tokens and counters have 64 bits.

  [[nodiscard]] int rows() const { return static_cast<int>(slots.empty() ? sequences.size() : slots.size()); }

  /// Null if the row has none, or a finished one.
  [[nodiscard]] sequence_data* running(int row);

  [[nodiscard]] bool is_full(const sequence_data& own) const;

  /// What `advance` must do to a row.
  void append(int row, std::int64_t token);
};

/// Its tokens are below `vocabulary`, which should be small for stops to be met.
loop_case random_loop(dice& random, int rows, int vocabulary);

class stored_loop {
 public:
  stored_loop(arena& memory, const loop_case& source);

  [[nodiscard]] const lk::decode_state& state() const { return state_; }

  /// Throws if anything was written past a sequence's length.
  [[nodiscard]] std::vector<sequence_data> read() const;

 private:
  const arena* memory_;
  int capacity_;
  stored_ids tokens_;
  stored_ids lengths_;
  stored_ids steps_;
  std::span<lk::finish_reason> finished_;
  lk::decode_state state_;
};

/// Returns the sequences as they end.
std::vector<sequence_data> check_random_advances(backend& on, int rows, dice& random);

void check_random_pad_mask(backend& on, int rows, int width, dice& random);

}  // namespace llmkit_test
