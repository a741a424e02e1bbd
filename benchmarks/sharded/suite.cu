// A vocabulary that is split eight ways, beside one GPU that has the whole rows already.
#include <iostream>

#include "rank_cases.cuh"

namespace bench::sharded {
namespace {

void run(report& out, const options& chosen) {
  const std::vector<int> batches = chosen.rows_or({1, 64, 256}, most_rows, "sharded");
  table_layout layout{.compared_with = "one GPU"};
  for (const int rows : batches) layout.columns.push_back(lk::detail::text_of("batch ", rows));
  out.start_table(layout);

  rank_cases cases(out, batches);
  const auto draws = [](auto chain) {
    return [chain](lk::gpu& on, const auto& logits, int* tokens) { lk::sample(on, chain, logits, noise, tokens); };
  };
  cases.line("top-k chain", draws(core_chain()), [](int rows) { return rows == 1 ? 12 : (rows == 256 ? 18 : 0); });
  cases.line("top-k chain, k = 1,024", draws(core_chain(0.8f, 1024)));
  cases.line("greedy", draws(core_chain(0)));
  time_penalties(cases);
  time_raw_figures(cases);
  cases.line("temperature alone", draws(core_chain(0.8f, 0, 1)));
  cases.line("temperature, top-p", draws(core_chain(0.8f, 0)));
  if (!cases.traffic().empty())
    std::cout << "\n| Case | Batch | Exchanges | Bytes from each rank |\n|---|---|---|---|\n" << cases.traffic();
}

const register_suite registered({"sharded", true, run});

}  // namespace
}  // namespace bench::sharded
