// Sparse indexing.
#include <algorithm>
#include <vector>

#include "sparse_cases.cuh"
#include "suite.hpp"

namespace bench {
namespace {

void time_usual_problems(sparse_cases& cases) {
  cases.start_table(usual_problems);
  cases.time_floor();
  time_top_k(cases);
  time_any_chain(cases);
  time_tools(cases);

  cases.start_table({{1, 327'680, 81'920},
                     {16, 327'680, 81'920},
                     {1, 1'310'720, 2048},
                     {1, 1'310'720, 20'480},
                     {64, 1'310'720, 2048},
                     {256, 1'310'720, 2048},
                     {1, 36'864, 36'480},
                     {4096, 64, 16},
                     {1024, 4096, 512}});
  time_plain_top_k(cases);
  cases.time_floor();

  cases.start_table({{1, 16'384, 4096}, {16, 16'384, 4096}, {256, 16'384, 8192}, {256, 36'864, 18'432}});
  time_pooling(cases);
  cases.time_floor();
  time_activation(cases);

  cases.start_table({{64, 131'072, 2048}});
  time_hard_rows(cases);
}

void time_chosen_problems(sparse_cases& cases, const options& chosen) {
  const int width = chosen.width.value_or(131'072);
  const int k = chosen.k.value_or(std::min(2048, width / 4));
  if (k > width) lk::detail::refuse("--k is ", k, "; it must be at most the width, ", width);

  const int most_rows = sparse_cases::output_entries / width;
  std::vector<problem> problems;
  for (const int rows : chosen.rows_or({1, 64}, most_rows, "sparse")) problems.push_back({rows, width, k});
  cases.start_table(problems);
  cases.time_floor();
  for (const auto time : {time_top_k, time_any_chain, time_tools, time_pooling, time_hard_rows}) time(cases);
}

void run(report& out, const options& chosen) {
  sparse_cases cases(out);
  if (chosen.rows.empty() && !chosen.width && !chosen.k) {
    time_usual_problems(cases);
  } else {
    time_chosen_problems(cases, chosen);
  }
}

const register_suite registered({"sparse", true, run});

}  // namespace
}  // namespace bench
