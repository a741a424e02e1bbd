// Marks the slots of a ring cache that hold the padding of shorter sequences.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_job.hpp>
#include <type_traits>

namespace llmkit {
namespace detail {

/// Every block finds the longest length for itself, so there are few of them, and they take turns at pieces of rows.
struct pad_mask_work {
  static constexpr int max_threads = 256;
  static constexpr int piece_width = 2048;

  input_array lengths;
  param<std::uint64_t> step;
  matrix<std::uint8_t> mask;
  int blocks = 1;

  [[nodiscard]] LLMKIT_HOST_DEVICE int pieces_in_row() const { return (mask.width + piece_width - 1) / piece_width; }
  [[nodiscard]] LLMKIT_HOST_DEVICE std::int64_t pieces() const { return std::int64_t{mask.count} * pieces_in_row(); }

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int block, std::byte* /*memory*/) const {
    wait_for_previous_kernel();
    int own = 0;
    for_each_index(team, mask.count, [&](int row) { own = larger(own, lengths.read<int>(row)); });
    const auto longest = static_cast<int>(team.max_word(static_cast<std::uint32_t>(own)));
    LLMKIT_DETAIL_NO_UNROLL
    for (std::int64_t piece = block; piece < pieces(); piece += blocks) {
      const auto row = static_cast<int>(piece / pieces_in_row());
      const int first = static_cast<int>(piece % pieces_in_row()) * piece_width;
      const int length = lengths.read<int>(row);
      const int width = mask.width;
      const auto oldest = static_cast<int>(step[row] % static_cast<std::uint64_t>(width));
      std::uint8_t* slots = mask.row(row);
      for_each_index(team, smaller(piece_width, width - first), [&](int i) {
        const int slot = first + i;
        const int position = slot - oldest + (slot < oldest ? width : 0);
        slots[slot] = position >= length && position < longest ? 1 : 0;
      });
    }
  }
};

}  // namespace detail

/// A ring cache of M slots holds step `t` in slot `t % M`, from `step` on. This sets to 1 the slots with
/// `step + length <= t < step + the longest length`, and the others to 0.
///
/// `mask` is `rows(data, batch, M)`, of `bool` or 8-bit integers. `lengths` has a 32-bit or 64-bit integer for each
/// row.
template <detail::place On, detail::array_like Lengths, detail::matrix_view Mask>
  requires detail::wide_integer<detail::element_of<Lengths>>
void pad_mask(On&& on, Lengths&& lengths, const param<std::uint64_t>& step, const Mask& mask) {
  using place = detail::executor_of<On>;
  using element = typename Mask::element_type;
  static_assert(std::integral<element> && sizeof(element) == 1, "a pad mask holds bool, or 8-bit integers");
  static_assert(!std::is_const_v<element>, "pad_mask writes to `mask`, so its elements cannot be const");
  const auto slots = detail::as_any_matrix<element>("mask", mask).template as<std::uint8_t>();
  detail::pad_mask_work work{detail::input_array(detail::as_array(lengths)), step, slots};
  detail::call_checker call(on, slots.count, slots.width);
  call.reads("lengths", work.lengths);
  call.writes("mask", slots);

  if (step.is_number() && step[0] > INT64_MAX)
    detail::refuse("pad_mask: step is ", static_cast<std::int64_t>(step[0]), "; it must be 0 or more");
  call.arguments().require("pad_mask: step", step);

  const int most_blocks = detail::has_warps<On> ? 8 * place::multiprocessors(on) : 1;
  work.blocks = static_cast<int>(std::min<std::int64_t>(work.pieces(), most_blocks));
  detail::run_work(on, detail::block_grid{work.blocks, detail::warps_on<On>(work.max_threads)}, work);
}

}  // namespace llmkit
