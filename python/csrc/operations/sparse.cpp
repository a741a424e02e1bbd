// Sparse indexing.
#include <llmkit/sparse.hpp>

#include "bridge/chain_call.hpp"
#include "functions.hpp"

namespace llmkit_torch {
namespace {

lk::index_outputs outputs_of(call& own, const argument& pages, const argument& page_size, std::int64_t rows) {
  const auto [ids, scores, counts, pairs, mask, complement, complement_counts, status] =
      own.writes("ids", "scores", "counts", "pairs", "mask", "complement", "complement_counts", "status");
  lk::index_outputs out{result(ids),
                        result(scores),
                        result(counts),
                        result(pairs),
                        result(mask),
                        result(complement),
                        result(complement_counts),
                        result(status)};
  if (pages.given()) {
    out.pages = {.table = form_of<lk::id_list>(pages, {rows}), .size = page_size.within(1)};
  } else if (page_size.integer() != 0) {
    raise(PyExc_ValueError, "page_size is ", page_size.integer(), ", but there are no pages");
  }
  return out;
}

lk::pool pool_of(const argument& by) {
  if (by.text() == "max") return lk::pool::max;
  if (by.text() != "relu_sum") raise(PyExc_ValueError, "by is '", by.text(), "'; it must be 'max' or 'relu_sum'");
  return lk::pool::relu_sum;
}

lk::given_indices indices_of(const argument& form, const argument& source, std::int64_t rows, std::int64_t width) {
  tensor indices({source.owner, source.object, form.text()});
  indices.require_shape(indices.dimensions() == 2 || (indices.dimensions() == 3 && form.text() == "pairs"),
                        "two dimensions");
  lk::given_indices found;
  if (form.text() == "mask") {
    if (indices.holds<bool>()) indices.convert(python().pack_mask, "hold packed words");
    indices.require_type(indices.type().is_integer() && indices.type().bits == 32, "int32, uint32 or bool");
    return lk::from_mask(indices.table<const std::uint32_t>(), width);
  }
  indices.with_integer_type([&]<class T>(std::type_identity<T>) {
    const auto table = indices.table<const T>();
    found = form.text() == "ids" ? lk::from_ids(table, width) : lk::from_pairs(table, rows, width);
  });
  return found;
}

}  // namespace

void select(call& own) {
  const auto [source, chain, noise, live_rows, starts, lengths, by, by_rank, pages, page_size] =
      own.reads("scores", "chain", "noise", "live_rows", "starts", "lengths", "by", "by_rank", "pages", "page_size");
  tensor scores = matrix_of(source);
  const std::int64_t rows = by.given() ? 1 : scores.rows();
  const chain_call given(chain, noise, live_rows, rows);
  lk::index_outputs out = outputs_of(own, pages, page_size, rows);
  out.order = by_rank.flag() ? lk::index_order::by_rank : lk::index_order::by_id;
  if (by.given()) {
    if (starts.given() || lengths.given()) raise(PyExc_ValueError, "pooled scores have no windows");
    return given.run(own, scores, [&, pool = pool_of(by)](auto& on, const auto& stages, const auto& input) {
      lk::select(on, stages, lk::pooled(input, pool), given.noise, out);
    });
  }
  const auto first = form_or<lk::param<int>>(starts, {rows}, 0);
  const auto count = form_or<lk::param<int>>(lengths, {rows}, INT32_MAX);
  given.run(own, scores, [&](auto& on, const auto& stages, const auto& input) {
    lk::select(on, stages, lk::windows(input, first, count), given.noise, out);
  });
}

void convert_indices(call& own) {
  const auto [form, source, count, size, pages, page_size] =
      own.reads("form", "indices", "rows", "width", "pages", "page_size");
  const std::int64_t rows = count.integer();
  const std::int64_t width = size.integer();
  const lk::given_indices in = indices_of(form, source, rows, width);
  const lk::index_outputs out = outputs_of(own, pages, page_size, rows);
  own.run([&] { return lk::scratch_bytes(lk::chain(), rows, width); },
          [&](auto& on) { lk::convert_indices(on, in, out); });
}

void random_subsets(call& own) {
  const auto [rows, width, size, noise, pages, page_size] =
      own.reads("rows", "width", "size", "noise", "pages", "page_size");
  const lk::subset_shape shape{.rows = rows.integer(), .width = width.integer(), .size = size.integer()};
  const lk::index_outputs out = outputs_of(own, pages, page_size, shape.rows);
  const lk::rng draw = noise_of(noise, shape.rows);
  own.run([&] { return lk::scratch_bytes(lk::chain(), shape.rows, shape.width); },
          [&](auto& on) { lk::random_subsets(on, shape, draw, out); });
}

reference index_sizes(call& own) {
  const auto [neurons, multiple] = own.reads("neurons", "multiple");
  return to_python(lk::index_sizes(neurons.integer(), multiple.integer()));
}

reference measure_activation(call& own) {
  const auto [source, batch_size, seed] = own.reads("activations", "batch_size", "seed");
  const lk::activation_options options{.batch_size = batch_size.integer(), .seed = seed.bits()};
  lk::activation_stats seen;
  matrix_of(source).with_scores(
      [&](const auto& view) { own.run([&](auto& on) { seen = lk::measure_activation(on, view, options); }); });
  return tuple_of(seen.mean, seen.deviation, seen.share, seen.counts);
}

}  // namespace llmkit_torch
