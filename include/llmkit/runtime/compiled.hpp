// The boundary of the library `llmkit::compiled`. Its CMake target defines LLMKIT_COMPILED as the set of what it holds.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <llmkit/runtime/kernel_chain.hpp>

namespace llmkit::detail {

/// `others` are those that take no chain.
enum class operation : std::uint8_t { sample, apply, score_tokens, select, route, verify, perplexity, others };

/// A bit for each place, operation and type of score.
#if defined(LLMKIT_COMPILED)
static constexpr std::uint64_t compiled_set = LLMKIT_COMPILED;
#else
static constexpr std::uint64_t compiled_set = 0;
#endif

/// cmake/compiled.cmake sets the bits, and the sources that it writes assert that it numbers them so.
template <class On, class T>
consteval int compiled_bit(operation which) {
  return (std::same_as<On, gpu> ? 24 : 0) + 3 * static_cast<int>(which) + static_cast<int>(format_of<T>);
}

template <class On, operation Operation, class T = float>
concept is_compiled =
    (std::same_as<On, cpu> || std::same_as<On, gpu>) && (compiled_set >> compiled_bit<On, T>(Operation) & 1) != 0;

template <class On, operation Operation, class Chain, class T>
concept runs_compiled = is_compiled<On, Operation, T> && stage_set_of<Chain>::is_built_in && hidden_links<Chain> <= 1;

// The library defines these.

template <class On, class T, class Job>
void run_compiled(On& on, const spliced_chain& chain, const batch<T>& input, const Job& job);

template <class Work>
void run_compiled(gpu& on, const block_grid& grid, const Work& work);

}  // namespace llmkit::detail
