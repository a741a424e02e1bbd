// Turns one form of index into the others, with a block for each row.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/kernels/indices/listing.hpp>

namespace llmkit::detail {

enum class index_form : std::uint8_t { ids, pairs, mask };

/// A matrix of 32-bit or 64-bit integers that holds indices.
struct index_input {
  index_form form = index_form::ids;
  input_array first;  ///< Its first row.
  std::int64_t stride = 0;
  int count = 0;  ///< Of its own rows.
  int rows = 0;   ///< Of the batch.
  int width = 0;  ///< The ids are below this.

  [[nodiscard]] LLMKIT_DETAIL_INLINE input_array row(int index) const {
    return first.slice(index * stride, first.size());
  }

  [[nodiscard]] region memory() const { return {first.data(), first.element_bytes(), count, first.size(), stride}; }
};

struct conversion_work {
  static constexpr int max_threads = 512;
  static constexpr int span_width = 1 << 17;
  static constexpr std::uint32_t stage_bytes = 24 << 10;
  static constexpr std::size_t block_bytes = span_width / 8 + stage_bytes;

  index_input input;
  index_targets targets;

  template <class Team>
  LLMKIT_DETAIL_INLINE void operator()(const Team& team, int row, std::byte* memory) const {
    wait_for_previous_kernel();
    const index_writer writer(targets, row);
    const bool is_mask = input.form == index_form::mask;
    const given_list list = input.form == index_form::pairs ? pairs_of(row) : given_list{row, 0, input.first.size()};
    if (input.form == index_form::pairs && team.any(has_strangers(team, list, row))) {
      return writer.finish(team, 0, 0, 0, refused_status);
    }
    const int listed = is_mask ? 0 : copy_list(team, writer, list);

    auto* bitmap = reinterpret_cast<std::uint32_t*>(memory);
    index_listing listing(team, writer, {memory + span_width / 8, stage_bytes}, listed_forms{.list = is_mask});
    if (is_mask || writer.wants_sets() || targets.out.complement_counts.given()) {
      const auto fill = [&](int first_id, int width) {
        is_mask ? copy_mask(team, row, first_id, width, bitmap) : list_to_bitmap(team, list, first_id, width, bitmap);
      };
      listing.add_in_spans(input.width, bitmap, span_width, fill, no_scores{});
    }
    const int count = is_mask ? listing.count() : listed;
    writer.finish(team, input.width, count, input.width - listing.count(), status_of_list(count));
  }

 private:
  /// A row of ids, or a run of pairs.
  struct given_list {
    int row = 0;
    int first_pair = 0;
    int size = 0;
  };

  [[nodiscard]] LLMKIT_DETAIL_INLINE int id_at(const given_list& list, int i) const {
    return input.form == index_form::pairs ? input.row(list.first_pair + i).read<int>(1)
                                           : input.row(list.row).read<int>(i);
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE bool is_id(int id) const { return id >= 0 && id < input.width; }

  /// A negative row comes after all others.
  [[nodiscard]] LLMKIT_DETAIL_INLINE unsigned row_of_pair(int pair) const {
    return static_cast<unsigned>(input.row(pair).read<int>(0));
  }

  [[nodiscard]] LLMKIT_DETAIL_INLINE int first_pair_from(int row) const {
    int begin = 0;
    LLMKIT_DETAIL_NO_UNROLL
    for (int end = input.count; begin < end;) {
      const int middle = begin + (end - begin) / 2;
      if (row_of_pair(middle) < static_cast<unsigned>(row)) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    return begin;
  }

  /// The rows' runs cover the pairs without a gap, whatever their order.
  [[nodiscard]] LLMKIT_DETAIL_INLINE given_list pairs_of(int row) const {
    const int first = first_pair_from(row);
    return {row, first, first_pair_from(row + 1) - first};
  }

  /// Whether this thread sees a pair that is out of order. The last row also answers for the pairs after it.
  template <class Team>
  LLMKIT_DETAIL_INLINE bool has_strangers(const Team& team, const given_list& list, int row) const {
    bool found = false;
    for_each_index(team, row == input.rows - 1 ? input.count - list.first_pair : list.size, [&](int i) {
      const unsigned owner = row_of_pair(list.first_pair + i);
      found =
          found || (i < list.size ? owner != static_cast<unsigned>(row) : owner < static_cast<unsigned>(input.rows));
    });
    return found;
  }

  /// Collective. Keeps the order, and leaves out what is no id. Returns how many are left.
  template <class Team>
  LLMKIT_DETAIL_INLINE int copy_list(const Team& team, const index_writer& writer, const given_list& list) const {
    int count = 0;
    if (writer.capacity() == 0) {
      sweep<4>(
          team, list.size, [&](int i) { return id_at(list, i); },
          [&](int /*i*/, int id) { count += is_id(id) ? 1 : 0; });
      return team.total(count);
    }
    LLMKIT_DETAIL_NO_UNROLL
    for (int left = list.size; left > 0; left -= Team::size()) {
      const int id = team.thread_rank() < left ? id_at(list, list.size - left + team.thread_rank()) : -1;
      const scan_result counted = team.exclusive_scan(is_id(id) ? 1 : 0);
      if (is_id(id)) writer.put(count + counted.before, id, no_scores{});
      count += counted.total;
    }
    return count;
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void list_to_bitmap(const Team& team, const given_list& list, int first_id, int width,
                                           std::uint32_t* bitmap) const {
    sweep<4>(
        team, list.size, [&](int i) { return id_at(list, i); },
        [&](int /*i*/, int id) {
          if (id >= first_id && id < first_id + width) set_bit(team, bitmap, id - first_id);
        });
  }

  template <class Team>
  LLMKIT_DETAIL_INLINE void copy_mask(const Team& team, int row, int first_id, int width, std::uint32_t* bitmap) const {
    const input_array words = input.row(row);
    for_each_index(team, words_for(width),
                   [&](int i) { bitmap[i] = words.read<std::uint32_t>(first_id / 32 + i) & bits_below(width, i); });
  }
};

}  // namespace llmkit::detail
