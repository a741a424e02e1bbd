// Random subsets and conversions.
#include "report.cuh"

void bench::time_tools(report& cases) {
  const auto subsets = [&](bool with_complement) {
    return [=, &cases](lk::gpu& on, const problem& size, int step) {
      lk::index_outputs out{.ids = cases.output(0, size.rows, size.k)};
      if (with_complement) out.complement = cases.output(1, size.rows, size.width - size.k);
      lk::random_subsets(on, {size.rows, size.width, size.k}, {.seed = 1, .step = step}, out);
    };
  };
  cases.time("random subsets", subsets(false));
  cases.time("the same, with the complement", subsets(true));

  const auto into_mask = [&](lk::gpu& on, const problem& size, int /*step*/) {
    lk::convert_indices(on, lk::from_ids(cases.output(0, size.rows, size.k), size.width),
                        {.mask = cases.output(1, size.rows, size.width / 32)});
  };
  cases.time("a list into a mask", into_mask, {}, subsets(false));
}
