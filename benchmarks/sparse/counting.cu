// `select` with `top_k`, from every source and into every form.
#include <cuda_bf16.h>

#include <utility>
#include <vector>

#include "report.cuh"

namespace bench {
namespace {

/// Lists the best `k` of `source_of(size, step)`. `change(out, size)` may ask for more than ascending ids.
template <class SourceOf, class Change>
report::step_work selecting(const report& cases, SourceOf source_of, Change change) {
  return [=, &cases](lk::gpu& on, const problem& size, int step) {
    lk::index_outputs out{.ids = cases.output(0, size.rows, size.k)};
    change(out, size);
    lk::select(on, lk::top_k(size.k), source_of(size, step), out);
  };
}

template <class SourceOf>
report::step_work selecting(const report& cases, SourceOf source_of) {
  return selecting(cases, source_of, [](lk::index_outputs& /*out*/, const problem& /*size*/) {});
}

template <class T = float>
auto whole_rows(const report& cases) {
  return [&cases](const problem& size, int step) { return cases.scores<T>(size, step); };
}

/// Windows of the problem's width, in rows ten times as wide.
auto windows_from(const report& cases, int start) {
  return [&cases, start](const problem& size, int step) {
    return lk::windows(cases.scores({size.rows, 10 * size.width}, step), start, size.width);
  };
}

}  // namespace

void time_top_k(report& cases) {
  const auto floats = whole_rows(cases);
  cases.time("top-k", selecting(cases, floats), best_peer);
  cases.time("bfloat16", selecting(cases, whole_rows<__nv_bfloat16>(cases)));
  cases.time("by rank", selecting(cases, floats, [](lk::index_outputs& out, const problem& /*size*/) {
               out.order = lk::index_order::by_rank;
             }));
  cases.time("with scores", selecting(cases, floats, [&](lk::index_outputs& out, const problem& size) {
               out.scores = cases.output<float>(1, size.rows, size.k);
             }));
  cases.time("through pages of 64", selecting(cases, floats, [&](lk::index_outputs& out, const problem& size) {
               out.pages = {cases.output(1, size.rows, size.width / 64), 64};
             }));
  cases.time("a window, a tenth of its row", selecting(cases, windows_from(cases, 0)));
  cases.time("the same, not aligned", selecting(cases, windows_from(cases, 3)));
}

void time_scaling(report& cases) {
  cases.start_table({{1, 327'680, 81'920},
                     {16, 327'680, 81'920},
                     {1, 1'310'720, 2048},
                     {1, 1'310'720, 20'480},
                     {64, 1'310'720, 2048},
                     {256, 1'310'720, 2048},
                     {1, 36'864, 36'480},
                     {4096, 64, 16},
                     {1024, 4096, 512}});
  cases.time("top-k", selecting(cases, whole_rows(cases)));
  cases.time_floor();
}

void time_pooling(report& cases) {
  cases.start_table({{1, 16'384, 4096}, {16, 16'384, 4096}, {256, 16'384, 8192}, {256, 36'864, 18'432}});
  const auto pooled = [&](lk::pool by) {
    return [&cases, by](const problem& size, int step) { return lk::pooled(cases.scores(size, step), by); };
  };
  cases.time("pooled by max", selecting(cases, pooled(lk::pool::max)));
  cases.time("by relu_sum", selecting(cases, pooled(lk::pool::relu_sum)));
  cases.time_floor();
}

void time_hard_rows(report& cases) {
  const std::vector<std::pair<const char*, shape>> kinds{
      {"constant rows", shape::constant}, {"rising rows", shape::rising}, {"clustered rows", shape::clustered}};
  const problem size{64, 131'072, 2048};
  cases.start_table({size});
  for (const auto& [name, kind] : kinds) {
    cases.reshape(kind, size);
    cases.time(name, selecting(cases, whole_rows(cases)));
  }
}

}  // namespace bench
