// `select` with a threshold, and with a chain that takes the wide engine.
#include "sparse_cases.cuh"

void bench::time_any_chain(sparse_cases& cases) {
  const auto selecting = [&](auto chain_for) {
    return [=, &cases](lk::gpu& on, const problem& size, int step) {
      lk::select(on, chain_for(size), cases.scores(size, step), {.ids = cases.output(0, size.rows, size.k)});
    };
  };
  cases.time({"above(2.2)"}, selecting([](const problem& /*size*/) { return lk::above(2.2f); }));
  cases.time({"top-k, top-p"}, selecting([](const problem& size) { return lk::top_k(size.k) | lk::top_p(0.9f); }));
  cases.time({"the same, a tenth of its row"}, [&](lk::gpu& on, const problem& size, int step) {
    const auto source = lk::windows(cases.scores({size.rows, 10 * size.width}, step), 0, size.width);
    lk::select(on, lk::top_k(size.k) | lk::top_p(0.9f), source, {.ids = cases.output(0, size.rows, size.k)});
  });
}
