// `select` with `top_k`, from every source and into every form.
#include <cuda_bf16.h>

#include <utility>
#include <vector>

#include "sparse_cases.cuh"

namespace bench {
namespace {

/// Lists the best `k` of `source_of(size, step)`. `change(out, size)` may ask for more than ascending ids.
template <class SourceOf, class Change>
sparse_cases::step_work selecting(const sparse_cases& cases, SourceOf source_of, Change change) {
  return [=, &cases](lk::gpu& on, const problem& size, int step) {
    lk::index_outputs out{.ids = cases.output(0, size.rows, size.k)};
    change(out, size);
    lk::select(on, lk::top_k(size.k), source_of(size, step), out);
  };
}

template <class SourceOf>
sparse_cases::step_work selecting(const sparse_cases& cases, SourceOf source_of) {
  return selecting(cases, source_of, [](lk::index_outputs& /*out*/, const problem& /*size*/) {});
}

template <class T = float>
auto whole_rows(const sparse_cases& cases) {
  return [&cases](const problem& size, int step) { return cases.scores<T>(size, step); };
}

/// Windows of the problem's width, in rows ten times as wide.
auto windows_from(const sparse_cases& cases, int start) {
  return [&cases, start](const problem& size, int step) {
    return lk::windows(cases.scores({size.rows, 10 * size.width}, step), start, size.width);
  };
}

}  // namespace

void time_plain_top_k(sparse_cases& cases) {
  cases.time({.name = "top-k", .at_most = {2.5, 4.2, 6.1, 12.1, 16.8, 6.2, 11.9, 33.6, 70}},
             selecting(cases, whole_rows(cases)));
}

void time_top_k(sparse_cases& cases) {
  const auto floats = whole_rows(cases);
  time_plain_top_k(cases);
  cases.time({"bfloat16", sizeof(__nv_bfloat16)}, selecting(cases, whole_rows<__nv_bfloat16>(cases)));
  cases.time({.name = "by rank", .at_most = {0, 0, 0, 25}},
             selecting(cases, floats,
                       [](lk::index_outputs& out, const problem& /*size*/) { out.order = lk::index_order::by_rank; }));
  cases.time({"with scores"}, selecting(cases, floats, [&](lk::index_outputs& out, const problem& size) {
               out.scores = cases.output<float>(1, size.rows, size.k);
             }));
  cases.time({"through pages of 64"}, selecting(cases, floats, [&](lk::index_outputs& out, const problem& size) {
               out.pages = {cases.output(1, size.rows, (size.width + 63) / 64), 64};
             }));
  cases.time({"a window, a tenth of its row"}, selecting(cases, windows_from(cases, 0)));
  cases.time({"the same, not aligned"}, selecting(cases, windows_from(cases, 3)));
}

void time_pooling(sparse_cases& cases) {
  const auto pooled = [&](lk::pool by) {
    return [&cases, by](const problem& size, int step) { return lk::pooled(cases.scores(size, step), by); };
  };
  cases.time({"pooled by max"}, selecting(cases, pooled(lk::pool::max)));
  cases.time({"by relu_sum"}, selecting(cases, pooled(lk::pool::relu_sum)));
}

void time_hard_rows(sparse_cases& cases) {
  const std::vector<std::pair<const char*, shape>> kinds{
      {"constant rows", shape::constant}, {"rising rows", shape::rising}, {"clustered rows", shape::clustered}};
  for (const auto& [name, kind] : kinds) {
    const auto reshape = [&cases, rows = kind](lk::gpu& /*on*/, const problem& size, int /*step*/) {
      cases.reshape(rows, size);
    };
    cases.time({name}, selecting(cases, whole_rows(cases)), reshape);
  }
}

}  // namespace bench
