// Appends the drawn tokens to their sequences, and finishes those that end.
#pragma once

#include <cstddef>
#include <llmkit/decode/sequence.hpp>
#include <llmkit/engine/wide/draw/draw.hpp>
#include <llmkit/kernels/shared_slots.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit {
namespace detail {

/// A warp for each row.
struct advance_work {
  static constexpr int max_threads = 32;

  input_array drawn;
  decode_state state;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    const int token = drawn.read<int>(row);
    sequence own(state, row);
    const bool has_twin =
        shares_slot(team.warp(), slots_of(state), row, drawn.size(), [&](int other) { return is_live(other); });
    // A vote, because a twin may finish the sequence between the lanes' loads.
    if (is_live(row) && !team.warp().any(!own.is_running())) own.append(team.warp(), has_twin ? dead_token : token);
  }

  /// A padding row may still hold the slot that it had in an earlier step.
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_live(int row) const {
    const int token = drawn.read<int>(row);
    return token >= 0 || token == dead_token;
  }
};

}  // namespace detail

/// Appends each row's token to its sequence, moves its length and step on, and sets `finished` if a stop is met or the
/// table is full. A `dead_token` finishes its sequence with `no_token`. It leaves alone the sequences that are
/// finished, and the rows whose slot is negative or whose token is the -1 of padding.
///
/// `drawn` is a span or container of 32-bit or 64-bit integers, whose size is the number of rows.
template <detail::place On, detail::sized_array_like Drawn>
  requires detail::wide_integer<detail::element_of<Drawn>>
void advance(On&& on, Drawn&& drawn, const decode_state& state) {
  const detail::input_array tokens(detail::as_array(drawn));
  const detail::advance_work work{tokens, state};
  detail::call_checker call(on, tokens.size(), 0);
  call.reads("the drawn tokens", tokens);
  detail::check_state(call, state, tokens.size(), [&](int row) { return work.is_live(row); });
  detail::run_work(on, detail::block_grid{tokens.size()}, work);
}

}  // namespace llmkit
