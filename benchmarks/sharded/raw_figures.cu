#include "rank_cases.cuh"

namespace bench::sharded {

void time_raw_figures(rank_cases& cases) {
  constexpr int top = 5;
  device_buffer<int> ids;  // made by the first cell that is timed
  device_buffer<float> logprobs;
  cases.line("top-k chain, raw logprobs and top 5", [&](lk::gpu& on, const auto& logits, int* tokens) {
    if (!ids) {
      ids = allocate<int>(std::size_t{most_rows} * top);
      logprobs = allocate<float>(std::size_t{most_rows} * (1 + top));
    }
    lk::sample(on, core_chain(), logits, noise,
               {.tokens = tokens,
                .logprobs = logprobs.get(),
                .top_ids = lk::rows(ids.get(), most_rows, top),
                .top_logprobs = lk::rows(logprobs.get() + most_rows, most_rows, top),
                .raw = true});
  });
}

}  // namespace bench::sharded
