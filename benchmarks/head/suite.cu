// From hidden states to tokens, beside cuBLAS's product followed by `sample`.
#include <cublas_v2.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <llmkit/head.hpp>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "row_shapes.cuh"
#include "suite.hpp"
#include "timer.cuh"

namespace bench {
namespace {

namespace lk = llmkit;
using bf16 = __nv_bfloat16;

constexpr int most_rows = 256;
constexpr int history_length = 2048;

struct head_size {
  int vocab = 0;
  int depth = 0;
  std::map<int, double> targets = {};  ///< Of the top-k chain, by batch.
};

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

__global__ void fill_ids(int* ids, int count, int vocab) {
  for (int i = static_cast<int>(threadIdx.x); i < count; i += static_cast<int>(blockDim.x))
    ids[i] = static_cast<int>(random_bits(i) % vocab);
}

/// Normal weights and hidden states, whose logits have deviation 2.5.
class head_cases {
 public:
  explicit head_cases(const head_size& size) : vocab_(size.vocab), depth_(size.depth) {
    fill_normal<<<4096, 256>>>(weights_.get(), elements(vocab_), 1.25f / std::sqrt(static_cast<float>(depth_)));
    fill_rows<<<256, 256>>>(hidden_.get(), shape::flat, 0, most_rows + calls_per_graph, depth_, {});
    fill_ids<<<1, 1024>>>(ids_.get(), most_rows * history_length, vocab_);
    head_.emplace(on_, lk::rows(weights_.get(), vocab_, depth_));
    check_blas(cublasCreate(&blas_));
    check_blas(cublasSetStream(blas_, on_.stream()));
    check_blas(cublasSetWorkspace(blas_, workspace_.get(), workspace_bytes));
  }
  head_cases(const head_cases&) = delete;
  head_cases& operator=(const head_cases&) = delete;
  ~head_cases() { cublasDestroy(blas_); }

  [[nodiscard]] const int* history() const { return ids_.get(); }

  template <class Chain>
  timing time(const Chain& chain, int rows) {
    const auto noise = [](int step) { return lk::rng{.seed = 7, .step = step, .same_on_replay = true}; };
    const auto from_head = [&](int step) {
      lk::sample(on_, chain, (*head_)(lk::rows(hidden(step), rows, depth_)), noise(step), tokens_.get());
    };
    const auto from_product = [&](int step) {
      multiply(step, rows);
      lk::sample(on_, chain, lk::rows(logits_.get(), rows, vocab_), noise(step), tokens_.get());
    };
    from_head(0);
    from_product(0);
    return {.size = {rows, vocab_},
            .taken = microseconds<3>(on_.stream(), from_head),
            .compared = microseconds<3>(on_.stream(), from_product),
            .bytes = static_cast<double>(elements(vocab_) * sizeof(bf16))};
  }

  timing time_refresh() {
    return {.size = {0, vocab_}, .taken = microseconds<1>(on_.stream(), [&](int /*step*/) { head_->refresh(on_); })};
  }

 private:
  static constexpr std::size_t workspace_bytes = 32 << 20;

  [[nodiscard]] std::size_t elements(int rows) const { return static_cast<std::size_t>(rows) * depth_; }
  [[nodiscard]] const bf16* hidden(int step) const { return hidden_.get() + elements(step); }

  void multiply(int step, int rows) {
    const float one = 1;
    const float zero = 0;
    check_blas(cublasGemmEx(blas_, CUBLAS_OP_T, CUBLAS_OP_N, vocab_, rows, depth_, &one, weights_.get(), CUDA_R_16BF,
                            depth_, hidden(step), CUDA_R_16BF, depth_, &zero, logits_.get(), CUDA_R_16BF, vocab_,
                            CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }

  int vocab_;
  int depth_;
  lk::gpu on_{new_stream()};
  device_buffer<bf16> weights_ = allocate<bf16>(elements(vocab_));
  device_buffer<bf16> hidden_ = allocate<bf16>(elements(most_rows + calls_per_graph));
  device_buffer<bf16> logits_ = allocate<bf16>(std::size_t{most_rows} * vocab_);
  device_buffer<int> ids_ = allocate<int>(std::size_t{most_rows} * history_length);
  device_buffer<int> tokens_ = allocate<int>(most_rows);
  device_buffer<std::byte> workspace_ = allocate<std::byte>(workspace_bytes);
  std::optional<lk::lm_head<bf16>> head_;
  cublasHandle_t blas_ = nullptr;
};

void time_size(report& out, const head_size& size, const std::vector<int>& batches, bool with_all_chains) {
  std::optional<head_cases> made;  // by the first cell that is timed
  const auto cases = [&]() -> head_cases& { return made ? *made : made.emplace(size); };
  const std::string prefix = lk::detail::text_of(size.vocab, " x ", size.depth, ": ");
  const auto line = [&](const std::string& name, auto chain_for, auto target_for) {
    out.line(prefix + name, [&](std::size_t column) {
      timing taken = cases().time(chain_for(), batches[column]);
      taken.target = target_for(taken);
      return taken;
    });
  };
  const auto no_target = [](const timing& /*taken*/) { return 0.0; };
  const auto core = [](float t, int k, float p) {
    return [=] { return lk::temperature(t) | lk::top_k(k) | lk::top_p(p); };
  };
  line("top-k chain", core(0.8f, 50, 0.9f), [&](const timing& taken) {
    return size.targets.contains(taken.size.rows) ? size.targets.at(taken.size.rows) : 0;
  });
  if (!with_all_chains) return;

  const auto dynamic = [](auto chain_for) { return [=] { return lk::dynamic_chain(chain_for()); }; };
  const auto penalties_chain = [&] {
    const lk::history past{.tokens = lk::rows(cases().history(), most_rows, history_length)};
    return lk::presence_penalty(0.5f, past) | core(0.8f, 50, 0.9f)();
  };
  line("dynamic: top-k chain", dynamic(core(0.8f, 50, 0.9f)), no_target);
  line("dynamic: greedy", dynamic([] { return lk::temperature(0); }), no_target);
  line("dynamic: temperature alone", dynamic([] { return lk::temperature(0.8f); }), no_target);
  line("dynamic: temperature, min-p", dynamic([] { return lk::temperature(0.8f) | lk::min_p(0.05f); }), no_target);
  line("dynamic: temperature 0.4, top-p", dynamic(core(0.4f, 0, 0.9f)), no_target);
  line("dynamic: presence penalty, top-k chain", dynamic(penalties_chain), no_target);
  line("in full: top-k 20,000", core(0.8f, 20'000, 1),
       [](const timing& taken) { return taken.size.rows == 1 ? 1.6 * taken.compared : 0; });
  out.line(prefix + "refresh", [&](std::size_t /*column*/) { return cases().time_refresh(); });
}

void run(report& out, const options& chosen) {
  const std::vector<int> batches = chosen.rows_or({1, 8, 16, 32, 64, 128}, most_rows, "head");
  table_layout layout{.compared_with = "cuBLAS and sample"};
  for (const int rows : batches) layout.columns.push_back(lk::detail::text_of("batch ", rows));
  out.start_table(layout);
  time_size(out, {128'256, 4096, {{1, 110}, {8, 118}, {16, 130}, {32, 180}}}, batches, true);
  time_size(out, {151'936, 1024, {{1, 46}, {8, 49}, {16, 55}, {32, 72}}}, batches, true);
  time_size(out, {262'144, 2560, {{1, 135}, {8, 143}, {16, 158}, {32, 205}}}, batches, false);
  time_size(out, {129'280, 7168}, batches, false);
  time_size(out, {50'257, 768}, batches, false);
}

const register_suite registered({"head", true, run});

}  // namespace
}  // namespace bench
