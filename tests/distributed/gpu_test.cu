// One file for threads and for NCCL, so that the kernels compile once.
#include <llmkit/head.hpp>

#include "check_cases.hpp"

#if defined(LLMKIT_TEST_NCCL)
#include <llmkit/nccl.hpp>

#include "join_ranks.hpp"
#endif
#include "support/refusal.hpp"

namespace llmkit_test {

extern const char* last_argument;

namespace {

using lk::detail::check_cuda;
using score = __nv_bfloat16;

constexpr case_limits limits{.on_gpu = true, .has_few_stages = true};

lk::gpu on_own_stream(int /*number*/ = 0) { return lk::gpu(cudaStreamPerThread); }

TEST_CASE("threads: every rank gets the results and the states of one") {
  check_cases<few_chain, score>(240, limits, on_own_stream);
}

TEST_CASE("tour: a few cases, for the sanitizers") {
  check_cases<few_chain, score>(32, {.on_gpu = true, .has_few_stages = true, .most_vocab = 20000}, on_own_stream);
}

TEST_CASE("threads: only the first call waits, and slices do not change unannounced") {
  on_ranks(2, [](thread_ranks& ranks) {
    lk::gpu on = on_own_stream();
    const auto memory = lk::detail::allocate_on_device(1000);
    check_cuda(cudaMemsetAsync(memory.get(), 0, 1000, on.stream()), "clearing");
    few_chain chain;
    chain.append_all(lk::top_k(5));
    const auto draw = [&](int edge) {
      const auto mine = lk::rows(static_cast<score*>(memory.get()), 1, ranks.rank() == 0 ? edge : 100 - edge);
      lk::sample(on, chain, lk::sharded(ranks, mine, {.first = ranks.rank() == 0 ? 0 : edge, .vocab = 100}),
                 {.step = 0}, lk::sample_outputs{.tokens = static_cast<int*>(memory.get()) + 200});
    };
    draw(50);
    draw(50);
    CHECK(ranks.exchange().sent.size() == 3);
    CHECK_REFUSED("call forget_slices on every rank", draw(60));
    ranks.forget_slices();
    draw(60);
    CHECK(ranks.exchange().sent.size() == 5);
    lk::detail::wait_for_stream(on.stream());
  });
}

template <class T>
auto on_device(const std::vector<T>& values) {
  auto memory = lk::detail::allocate_on_device(values.size() * sizeof(T));
  check_cuda(cudaMemcpy(memory.get(), values.data(), values.size() * sizeof(T), cudaMemcpyDefault), "storing");
  lk::detail::wait_for_stream(nullptr);
  return memory;
}

TEST_CASE("threads: a slice of an lm_head is a shard") {
  constexpr int batch = 5;
  constexpr int ids_each = 1001;
  constexpr int vocab = 3 * ids_each;
  constexpr int depth = 64;
  const auto values = on_device(random_floats((vocab + batch) * depth, 1));
  const auto* weights = static_cast<const float*>(values.get());
  const auto hidden = lk::rows(weights + std::ptrdiff_t{vocab} * depth, batch, depth);
  on_ranks(3, [&](thread_ranks& ranks) {
    lk::gpu on = on_own_stream();
    const auto draw = [&](const auto& chain, const auto& logits) {
      std::vector<int> tokens(batch, -7);
      const auto drawn = on_device(tokens);
      lk::sample(on, chain, logits, {.seed = 3, .step = 0}, static_cast<int*>(drawn.get()));
      lk::detail::wait_for_stream(on.stream());
      check_cuda(cudaMemcpy(tokens.data(), drawn.get(), batch * sizeof(int), cudaMemcpyDefault), "loading");
      return tokens;
    };
    const int first = ranks.rank() * ids_each;
    const lk::lm_head whole(on, lk::rows(weights, vocab, depth));
    const lk::lm_head head(on, lk::rows(weights + std::ptrdiff_t{first} * depth, ids_each, depth));
    const auto memory = on_device(std::vector<float>(std::size_t{batch} * vocab));
    const auto logits = lk::rows(static_cast<float*>(memory.get()), batch, vocab);
    lk::apply(on, lk::chain(), whole(hidden), logits);
    for (const int k : {20, 0, 2000}) {  // one for each protocol
      const auto chain = lk::temperature(8) | lk::top_k(k);
      const std::vector<int> split = draw(chain, lk::sharded(ranks, head(hidden), {.first = first, .vocab = vocab}));
      CHECK(split == draw(chain, logits));
    }
  });
}

#if defined(LLMKIT_TEST_NCCL)

template <class Enqueue>
void run_in_graph(cudaStream_t stream, Enqueue enqueue) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "capturing");
  enqueue();
  check_cuda(cudaStreamEndCapture(stream, &graph), "capturing");
  check_cuda(cudaGraphInstantiate(&replay, graph), "instantiating");
  check_cuda(cudaGraphLaunch(replay, stream), "replaying");
  lk::detail::wait_for_stream(stream);
  check_cuda(cudaGraphExecDestroy(replay), "destroying");
  check_cuda(cudaGraphDestroy(graph), "destroying");
}

TEST_CASE("nccl: every process gets the results and the states of one, in a graph too") {
  ncclComm_t communicator = example::join_ranks(last_argument);
  lk::nccl_ranks ranks{communicator};
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreate(&stream), "making a stream");

  std::map<lk::shard_protocol, int> seen;
  for (int number = 0; number < 24; ++number) {
    lk::gpu alone(stream);
    const split_results whole = whole_results<few_chain, score>(alone, split_case(number, ranks.size(), limits));
    for (const bool is_captured : {false, true}) {
      lk::gpu on(stream);
      split_case own(number, ranks.size(), limits);
      const auto logits = slice_of<score>(own, ranks);
      const auto enqueue = [&] { run_case<few_chain>(on, own, logits); };
      ranks.forget_slices();
      if (is_captured) logits.reserve(on, own.chain, std::max(own.outputs.top_ids.width(), own.listed.width()));
      is_captured ? run_in_graph(stream, enqueue) : enqueue();
      const std::string found = difference(own.read(), whole);
      CHECK_MESSAGE(found.empty(), own.text, ", captured ", is_captured, ", on rank ", ranks.rank(), ": ", found);
      ++seen[logits.protocol(own.chain)];
    }
  }
  CHECK(seen.size() == 3);

  lk::gpu on(stream);
  const auto memory = on_device(std::vector<float>(10));
  const auto overlapping = lk::sharded(ranks, lk::rows(static_cast<score*>(memory.get()), 1, 10), {.vocab = 77});
  CHECK_REFUSED("the ranks 0 and 1 both have the id 0", overlapping.reserve(on, lk::top_k(5)));
  example::check(ncclCommDestroy(communicator));
}

#endif

}  // namespace
}  // namespace llmkit_test
