// What operations ask of the place where they run.
#pragma once

#include <llmkit/core/chain.hpp>
#include <llmkit/core/checker.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/core/rows.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit {
namespace detail {

/// Specialised for `cpu` and `gpu`, with:
///
///   - `checker_for(on, rows, width)`;
///   - `run(on, chain, input, job)`, for the wide engine;
///   - `run(on, grid, work)`, `warp_size` and `scratch(on, bytes)`, for the work of block_work.hpp;
///   - `multiprocessors(on)`, `forced_shape(on)` and, once there is scratch, `tickets(on)`, for work that splits rows.
template <class On>
struct executor;

template <class On>
using executor_of = executor<std::remove_reference_t<On>>;

template <class On>
concept place = requires { sizeof(executor_of<On>); };

template <class Chain>
void check_chain_and_noise(const Chain& chain, const rng& noise, const checker& call) {
  check_chain(chain, call);
  call.require("rng: seed", noise.seed);
  call.require("rng: step", noise.step);
}

/// Checks what every operation has, and returns the checker for the rest.
template <class On, class Chain, class T>
call_checker check_call(const On& on, const Chain& chain, std::string_view input_name, const batch<T>& input,
                        const rng& noise) {
  const call_checker call = executor<On>::checker_for(on, input.scores.count, input.scores.width);
  call.require_rows(input_name, input.scores);
  call.require("first_rows: count", input.live_rows);
  check_chain_and_noise(chain, noise, call);
  return call;
}

}  // namespace detail

/// Throws the `usage_error` that an operation would for `chain` on this many rows; and of this width, unless it is 0.
/// It is for chains that operations cannot see: those in a `row_chains`, and those of device functions.
template <detail::place On, class Chain>
void validate(const On& on, const Chain& chain, std::int64_t rows, std::int64_t width = 0) {
  detail::check_shape("validate: the batch", rows, width == 0 ? 1 : width);
  detail::check_chain(chain, detail::executor<On>::checker_for(on, static_cast<int>(rows), static_cast<int>(width)));
}

}  // namespace llmkit
