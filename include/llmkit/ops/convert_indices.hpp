// Conversions between the forms of an index: lists, pairs and bitmasks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <llmkit/kernels/indices/conversion.hpp>
#include <llmkit/ops/check_indices.hpp>
#include <llmkit/runtime/run_job.hpp>
#include <string_view>

namespace llmkit {

/// What `from_ids`, `from_pairs` and `from_mask` return.
using given_indices = detail::index_input;

namespace detail {

template <id_matrix View>
index_input as_indices(std::string_view name, index_form form, const View& view, std::int64_t rows,
                       std::int64_t width) {
  const auto count = static_cast<std::int64_t>(view.extent(0));
  const auto columns = static_cast<std::int64_t>(view.extent(1));
  const auto stride = static_cast<std::int64_t>(view.stride(0));
  check_shape(name, rows, width);
  if (form == index_form::pairs && count > max_count) refuse(name, " has ", count, " pairs; the most is ", max_count);
  if (columns > max_list) refuse(name, " has ", columns, " entries a row; the most is ", max_list);
  require_plain_rows(name, count, columns, stride, static_cast<std::int64_t>(view.stride(1)));
  return {form,
          input_array(array_ref<typename View::element_type>{view.data_handle(), columns}),
          columns > 0 ? stride : 0,
          static_cast<int>(count),
          static_cast<int>(rows),
          static_cast<int>(width)};
}

}  // namespace detail

/// `[rows, any length]` ids, in any order. Entries that are not from 0 to below `width`, such as -1, are left out.
template <detail::id_matrix Ids>
given_indices from_ids(const Ids& ids, std::int64_t width) {
  return detail::as_indices("from_ids", detail::index_form::ids, ids, static_cast<std::int64_t>(ids.extent(0)), width);
}

/// `[any length, 2]` pairs of (row, id), whose rows ascend. Pairs with no id below `width` are left out, as are those
/// at the end that name none of the `rows`. If the rows do not ascend, some row gets the status `refused`.
template <detail::id_matrix Pairs>
given_indices from_pairs(const Pairs& pairs, std::int64_t rows, std::int64_t width) {
  if (pairs.extent(1) != 2) detail::refuse("from_pairs: pairs has width ", pairs.extent(1), "; it must be 2");
  return detail::as_indices("from_pairs", detail::index_form::pairs, pairs, rows, width);
}

/// `[rows, words]` of 32 bits. Bit `i % 32` of word `i / 32` stands for the id `i`; those from `width` on are ignored.
template <detail::id_matrix Mask>
  requires(sizeof(typename Mask::value_type) == 4)
given_indices from_mask(const Mask& mask, std::int64_t width) {
  const given_indices input =
      detail::as_indices("from_mask", detail::index_form::mask, mask, static_cast<std::int64_t>(mask.extent(0)), width);
  if (input.first.size() < detail::words_for(input.width)) {
    detail::refuse("from_mask: mask has ", input.first.size(), " words a row; for ", width, " ids it must have ",
                   detail::words_for(input.width));
  }
  return input;
}

/// Writes `in` in the forms of `out`. A list keeps its order and its repeats; that of a mask ascends.
template <detail::place On>
void convert_indices(On&& on, const given_indices& in, const index_outputs& out) {
  using work = detail::conversion_work;
  detail::call_checker call(on, in.rows, in.width);
  call.reads("the input", in, in.count);
  detail::refuse_scores("convert_indices", out);
  const detail::index_targets targets = detail::check_index_outputs(call, out, in.rows, in.width);

  const int warps = std::clamp(in.width / 512, 1, detail::warps_on<On>(work::max_threads));
  detail::run_work(on, detail::block_grid{in.rows, warps, work::block_bytes}, work{in, targets});
}

}  // namespace llmkit
