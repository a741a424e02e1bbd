// Times the kernels of one of eight ranks, without the exchanges between them, and counts the bytes that it sends.
#pragma once

#include <cstddef>
#include <llmkit/sharded.hpp>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "../../tests/distributed/thread_ranks.hpp"
#include "row_shapes.cuh"
#include "suite.hpp"
#include "timer.cuh"

namespace bench::sharded {

namespace lk = llmkit;
using bf16 = __nv_bfloat16;

inline constexpr int vocab = 151'936;
inline constexpr int rank_count = 8;
inline constexpr int slice_width = vocab / rank_count;
inline constexpr int most_rows = 256;
inline constexpr int timed_rank = 1;  ///< Its slice starts within a tile, as most do.

/// Once it `is_skipped`, the kernels find in the scratch what the last real exchange has left there.
struct skippable_exchange : llmkit_test::thread_exchange {
  bool is_skipped = false;

  void all_gather(lk::gpu& on, std::span<const std::byte> own, std::span<std::byte> all) {
    if (!is_skipped) thread_exchange::all_gather(on, own, all);
  }
  void all_to_all(lk::gpu& on, const lk::parcels<const std::byte>& out, const lk::parcels<std::byte>& in) {
    if (!is_skipped) thread_exchange::all_to_all(on, out, in);
  }
};

class rank_cases {
 public:
  rank_cases(report& out, std::vector<int> batches) : out_(out), batches_(std::move(batches)) {}

  /// `call(on, logits, tokens)` draws. `target_for(rows)` is 0 where there is none.
  template <class Call, class TargetFor>
  void line(const std::string& name, Call call, TargetFor target_for) {
    out_.line(name, [&](std::size_t column) {
      timing taken = time(name, call, batches_[column]);
      taken.target = target_for(batches_[column]);
      return taken;
    });
  }

  template <class Call>
  void line(const std::string& name, Call call) {
    line(name, call, [](int /*rows*/) { return 0; });
  }

  /// A line of Markdown for each cell so far.
  [[nodiscard]] const std::string& traffic() const { return traffic_; }

 private:
  template <class Call>
  timing time(const std::string& name, Call call, int rows) {
    if (stream_ == nullptr) stream_ = new_stream();
    const auto whole = allocate<bf16>(static_cast<std::size_t>(rows) * vocab);
    const auto tokens = allocate<int>(rows);
    fill_rows<<<4096, 256>>>(whole.get(), shape::peaked, 0, rows, vocab, {});
    check(cudaDeviceSynchronize());

    timing result{.size = {rows, slice_width}, .bytes = static_cast<double>(rows) * slice_width * sizeof(bf16)};
    lk::gpu alone(stream_);
    const auto on_all = [&](int /*step*/) { call(alone, lk::rows(whole.get(), rows, vocab), tokens.get()); };
    on_all(0);
    result.compared = microseconds(alone.stream(), on_all);
    const std::vector<int> expected = download(tokens.get(), rows);

    llmkit_test::on_ranks(rank_count, [&](llmkit_test::thread_ranks& threads) {
      lk::rank_group ranks(skippable_exchange{threads.exchange()});
      lk::gpu on(stream_);
      const int first = ranks.rank() * slice_width;
      const auto copies = copies_of_slice(whole.get() + first, rows, ranks.rank() == timed_rank ? calls_per_graph : 1);
      const auto on_slice = [&](int step) {
        const auto mine = lk::rows(copies[step].get(), rows, slice_width);
        call(on, lk::sharded(ranks, mine, {.first = first, .vocab = vocab}), tokens.get());
      };
      on_slice(0);
      check(cudaStreamSynchronize(on.stream()));
      if (ranks.rank() != timed_rank) return;

      const auto sent = std::span(ranks.exchange().sent).subspan(1);  // the first call also compares the slices
      traffic_ += lk::detail::text_of("| ", name, " | ", rows, " | ", sent.size(), " | ",
                                      std::accumulate(sent.begin(), sent.end(), std::size_t{0}), " |\n");
      ranks.exchange().is_skipped = true;
      check(cudaMemsetAsync(tokens.get(), 0xff, rows * sizeof(int), on.stream()));
      result.taken = microseconds(on.stream(), on_slice);
      if (download(tokens.get(), rows) != expected) throw std::logic_error(name + " drew other tokens than one GPU");
    });
    return result;
  }

  /// Each call has input of its own, as in the other suites.
  std::vector<device_buffer<bf16>> copies_of_slice(const bf16* first, int rows, int count) const {
    constexpr std::size_t row_bytes = slice_width * sizeof(bf16);
    std::vector<device_buffer<bf16>> copies(count);
    for (auto& copy : copies) {
      copy = allocate<bf16>(static_cast<std::size_t>(rows) * slice_width);
      check(cudaMemcpy2DAsync(copy.get(), row_bytes, first, vocab * sizeof(bf16), row_bytes, rows, cudaMemcpyDefault,
                              stream_));
    }
    return copies;
  }

  static std::vector<int> download(const int* tokens, int rows) {
    std::vector<int> copy(rows);
    check(cudaMemcpy(copy.data(), tokens, copy.size() * sizeof(int), cudaMemcpyDefault));
    return copy;
  }

  report& out_;
  std::vector<int> batches_;
  std::string traffic_;
  cudaStream_t stream_ = nullptr;  ///< The ranks take turns on it.
};

inline constexpr lk::rng noise{.seed = 7, .step = 1, .same_on_replay = true};

inline auto core_chain(float t = 0.8f, int k = 50, float p = 0.9f) {
  return lk::temperature(t) | lk::top_k(k) | lk::top_p(p);
}

void time_penalties(rank_cases& cases);
void time_raw_figures(rank_cases& cases);

}  // namespace bench::sharded
