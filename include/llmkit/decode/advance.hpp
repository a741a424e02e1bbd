// Appends the drawn tokens to their sequences, and finishes those that end.
#pragma once

#include <cstddef>
#include <llmkit/decode/sequence.hpp>
#include <llmkit/engine/block_work.hpp>
#include <llmkit/ops/executor.hpp>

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
    let_next_kernel_start();
    const int token = drawn.read<int>(row);
    if (const sequence own(state, row); token >= 0 && own.is_running()) own.append(team.warp(), token);
  }
};

}  // namespace detail

/// Appends each row's token to its sequence, moves its length and step on, and sets `finished` if a stop is met or the
/// table is full. It leaves alone the sequences that are finished, and the rows whose token or slot is negative.
///
/// `drawn` is a span or container of 32-bit or 64-bit integers, whose size is the number of rows.
template <detail::place On, detail::sized_array_like Drawn>
  requires detail::wide_integer<detail::element_of<Drawn>>
void advance(On&& on, Drawn&& drawn, const decode_state& state) {
  using place = detail::executor_of<On>;
  const detail::input_array tokens(detail::as_array(drawn));
  const detail::call_checker call = place::checker_for(on, tokens.size(), 0);
  call.require_rows("the drawn tokens", tokens);
  detail::check_state(call, state, {detail::footprint_of("the drawn tokens", tokens, tokens.size())});
  place::run(on, detail::block_grid{tokens.size()}, detail::advance_work{tokens, state});
}

}  // namespace llmkit
