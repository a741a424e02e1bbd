// Starts a request's token counts from its prompt.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/token_counts.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit {
namespace detail {

/// Each block counts a range of ids in its own memory, and writes all of that range. So no word is written twice.
struct fill_counts_work {
  static constexpr int max_threads = 512;
  static constexpr int range_words = 256;
  static constexpr int range = 32 * range_words;

  struct storage {
    std::uint32_t counts[range];
    std::uint32_t bits[range_words];
  };

  token_counts seen;
  param<int> slot;
  id_view prompt;
  id_view generated;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* memory) const {
    auto& own = *reinterpret_cast<storage*>(memory);
    const auto first_id = static_cast<std::uint64_t>(block) * range;
    const auto for_each_in_range = [&](const id_view& ids, auto visit) {
      sweep<4>(
          team, ids.size(), [&](int i) { return static_cast<std::uint64_t>(ids[i]) - first_id; },
          [&](int /*i*/, std::uint64_t offset) {
            if (offset < range) visit(static_cast<int>(offset));
          });
    };
    const auto write = [&](const integer_row& row, int first, int count, const std::uint32_t* values) {
      for_each_index(team, smaller(count, row.size - first), [&](int i) { row.write(first + i, values[i]); });
    };

    for_each_index(team, range, [&](int i) { own.counts[i] = 0; });
    for_each_index(team, range_words, [&](int i) { own.bits[i] = 0; });
    wait_for_previous_kernel();
    team.sync();
    for_each_in_range(prompt, [&](int offset) { team.set_bits(own.bits[offset / 32], bit_of(offset)); });
    for_each_in_range(generated, [&](int offset) { team.fetch_add(own.counts[offset], 1); });
    team.sync();
    write(seen.generated.of_slot(slot.value_or(0, -1)), block * range, range, own.counts);
    write(seen.prompt.of_slot(slot.value_or(0, -1)), block * range_words, range_words, own.bits);
  }
};

}  // namespace detail

/// Overwrites one slot of `seen` with the bits of a `prompt`, and the counts of the tokens that have been `generated`
/// so far: none for a new request. Both are spans or containers of ids. `slot` is a number or `on_device`.
template <detail::place On>
void fill_counts(On&& on, const token_counts& seen, const param<int>& slot, const id_list& prompt,
                 const id_list& generated = {}) {
  using work = detail::fill_counts_work;
  if (!seen.generated.given()) detail::refuse("the token_counts have no table in `generated`; give them one");
  if (slot.is_per_row() || prompt.is_per_row() || generated.is_per_row()) {
    detail::refuse("fill_counts fills one slot, so none of slot, prompt and generated may go by row");
  }
  if (generated.width() > seen.generated.greatest()) {
    detail::refuse("generated has ", generated.width(), " tokens, but a count holds at most ",
                   seen.generated.greatest(), "; give it 32-bit counts");
  }

  detail::call_checker call(on, 1, 0);
  const auto writes = [&](std::string_view name, const auto& table, int most_entries) {
    if (!table.given()) return;
    detail::require_writable(name, table);
    if (table.width() > most_entries)
      detail::refuse(name, " have ", table.width(), " entries a row; the most is ", most_entries);
    call.writes(name, table, table.slot_count());
    call.arguments().require("fill_counts: slot", slot, detail::text_of("0 to ", table.slot_count() - 1),
                             [&](int value) { return value >= 0 && value < table.slot_count(); });
  };
  writes("the counts", seen.generated, max_width);
  writes("the prompt's bits", seen.prompt, max_width / 32);
  call.arguments().require("prompt", prompt);
  call.arguments().require("generated", generated);

  const int ids = detail::larger(seen.generated.width(), 32 * seen.prompt.width());
  const detail::block_grid grid{(ids + work::range - 1) / work::range, detail::warps_on<On>(work::max_threads),
                                sizeof(work::storage)};
  detail::run_work(on, grid, work{seen, slot, prompt[0], generated[0]});
}

}  // namespace llmkit
