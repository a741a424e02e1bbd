// Times a case at each batch size, beside its floor and its target.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/llmkit.hpp>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "device_buffer.cuh"
#include "inputs.cuh"
#include "options.hpp"
#include "report.hpp"
#include "row_shapes.cuh"
#include "step_timer.cuh"
#include "timer.cuh"

namespace bench {

/// The shapes that targets are for.
inline constexpr std::array batches{1, 64, 256, 1024};
inline constexpr int usual_vocabulary = 128256;

inline constexpr int most_rows = batches.back();

/// Microseconds for each batch of a `method`; 0 where there is no target.
using figures = std::array<float, batches.size()>;

/// How a table is timed unless the options say otherwise, and so what its targets are for.
struct method {
  std::vector<int> batches = {};
  int vocabulary = 0;
  bool in_step = false;
};

inline method back_to_back() { return {{batches.begin(), batches.end()}, usual_vocabulary, false}; }
inline method in_decode_step() { return {{1, 16, 256}, 151936, true}; }

/// A target that follows from the slowest of some earlier cases, as measured in this run.
struct relative_target {
  std::vector<std::string> cases = {};
  float times = 1;
  float plus = 0;
};

struct workload {
  std::string name = {};
  figures at_most = {};
  shape rows = shape::peaked;
  int width = 0;                  ///< 0 for the run's vocabulary.
  relative_target relative = {};  ///< For the batches that have no other target.
  figures times_the_floor = {};   ///< A target in place of `at_most`.
  int rows_each = 1;              ///< Of logits, for each sequence of a batch.
};

class sampling_cases {
 public:
  /// Enqueues work on the logits of one step, from 0 to `calls_per_graph - 1`.
  template <class T>
  using step_work = std::function<void(llmkit::gpu& on, const llmkit::row_span<T>& logits, int step)>;

  sampling_cases(report& out, const options& chosen, const method& usual, real_rows real = {})
      : out_(out),
        usual_(usual),
        batches_(chosen.rows_or(usual.batches, most_rows, "sampling")),
        vocabulary_(chosen.width.value_or(usual.vocabulary)),
        real_(real),
        on_(new_stream()),
        has_targets_(chosen.variant().empty()) {
    using place = llmkit::detail::executor<llmkit::gpu>;
    place::force_shape(on_, {.threads = chosen.threads, .splits = chosen.splits});
    if (chosen.shared_kib > 0) place::limit_shared_memory(on_, chosen.shared_kib << 10);
    if (chosen.in_step || usual.in_step) in_step_.emplace();
    start_table("read-once floor");
  }

  void start_table(const std::string& compared_with) {
    table_layout layout{.compared_with = compared_with};
    for (const int batch : batches_) layout.columns.push_back("batch " + std::to_string(batch));
    out_.start_table(layout);
  }

  [[nodiscard]] int batch_in(std::size_t column) const { return batches_[column]; }

  /// Microseconds back to back for each of many calls on the same logits, from fewer replays than a case gets.
  template <class T>
  std::vector<double> time_each(const std::vector<step_work<T>>& calls, shape rows, int batch) {
    constexpr int replays = 3;
    const auto logits = fill<T>(rows, batch, vocabulary_);
    std::vector<double> taken;
    for (const step_work<T>& call : calls) {
      call(on_, logits(0), 0);
      taken.push_back(microseconds<replays>(on_.stream(), [&](int i) { call(on_, logits(i), i); }));
    }
    return taken;
  }

  /// Times `call`, after `prepare` has seen every step. Both are kept, in case a later target needs this case.
  template <class T = float>
  void time(const workload& work, const std::type_identity_t<step_work<T>>& call,
            const std::type_identity_t<step_work<T>>& prepare = {}) {
    cases_[work.name] = {work, [=, this](int batch) { return measure<T>(work, batch, call, prepare); }};
    if (!out_.wants(work.name)) return;
    for (const std::string& name : work.relative.cases) run_once(cases_.at(name));
    run_once(cases_.at(work.name));
  }

 private:
  struct timed_case {
    workload work = {};
    std::function<timing(int batch)> measure = {};
    std::vector<double> taken = {};
    bool has_run = false;
  };

  /// Far more than any L2 cache, so that large batches come from DRAM.
  static constexpr std::size_t usual_pool_bytes = std::size_t{2200} << 20;

  [[nodiscard]] double target_of(const workload& work, std::size_t column, double floor) const {
    double slowest = 0;
    for (const std::string& name : work.relative.cases) slowest = std::max(slowest, cases_.at(name).taken[column]);
    const double relative = slowest > 0 ? work.relative.times * slowest + work.relative.plus : 0;

    const auto usual =
        static_cast<std::size_t>(std::ranges::find(usual_.batches, batches_[column]) - usual_.batches.begin());
    if (!has_targets_ || usual == usual_.batches.size() || (work.width == 0 && vocabulary_ != usual_.vocabulary))
      return relative;
    if (work.times_the_floor[usual] > 0) return work.times_the_floor[usual] * floor;
    return work.at_most[usual] > 0 ? work.at_most[usual] : relative;
  }

  void run_once(timed_case& entry) {
    if (std::exchange(entry.has_run, true)) return;
    out_.line_regardless(entry.work.name, [&](std::size_t column) {
      timing time = entry.measure(batches_[column] * entry.work.rows_each);
      time.target = target_of(entry.work, column, time.compared);
      entry.taken.push_back(time.taken);
      return time;
    });
  }

  /// Fills the pool, and returns a function that gives each step's logits.
  template <class T>
  std::function<llmkit::row_span<T>(int step)> fill(shape kind, int batch, int width) {
    const auto rows = static_cast<std::size_t>(batch);
    const std::size_t pitch = (rows * width * sizeof(T) + 255) / 256 * 256;
    if (pitch > pool_size_) {
      pool_size_ = std::max(pitch, usual_pool_bytes);
      pool_ = allocate<std::byte>(pool_size_);
    }
    const std::size_t buffers = std::min(std::max(pitch, usual_pool_bytes) / pitch, std::size_t{calls_per_graph});
    const auto buffer = [=, this](std::size_t i) { return reinterpret_cast<T*>(pool_.get() + i % buffers * pitch); };
    for (std::size_t i = 0; i < buffers; ++i) {
      fill_rows<<<2048, 256, 0, on_.stream()>>>(buffer(i), kind, i * rows, rows, width, real_);
    }
    return [=](int step) { return llmkit::rows(buffer(step), batch, width); };
  }

  template <class T>
  timing measure(const workload& work, int batch, const step_work<T>& call, const step_work<T>& prepare) {
    const int width = work.width > 0 ? work.width : vocabulary_;
    const std::size_t count = static_cast<std::size_t>(batch) * width;
    const std::size_t bytes = count * sizeof(T);
    const auto logits = fill<T>(work.rows, batch, width);
    for (int i = 0; prepare && i < calls_per_graph; ++i) prepare(on_, logits(i), i);

    const auto enqueue = [&](int i) { call(on_, logits(i), i); };
    enqueue(0);  // sets the scratch aside before the capture
    const auto enqueue_floor = [&](int i) { read_once(on_.stream(), logits(i).data_handle(), bytes, sink_.get()); };
    const auto input_of = [&](int i) { return std::as_writable_bytes(std::span(logits(i).data_handle(), count)); };
    const auto time_of = [&](const auto& calls) {
      return in_step_ ? in_step_->microseconds(on_.stream(), input_of, calls) : microseconds(on_.stream(), calls);
    };
    return {.size = {batch, width},
            .taken = time_of(enqueue),
            .compared = time_of(enqueue_floor),
            .bytes = static_cast<double>(bytes)};
  }

  report& out_;
  method usual_;
  std::vector<int> batches_;
  int vocabulary_;
  real_rows real_;
  llmkit::gpu on_;
  bool has_targets_;
  std::optional<step_timer> in_step_;
  device_buffer<std::byte> pool_;
  std::size_t pool_size_ = 0;
  device_buffer<std::uint32_t> sink_ = allocate<std::uint32_t>(1);
  std::map<std::string, timed_case> cases_;
};

void time_top_k(sampling_cases& cases, inputs& in);
void time_without_top_k(sampling_cases& cases, inputs& in);
void time_penalties_and_masks(sampling_cases& cases, inputs& in);
void time_all_on(sampling_cases& cases, inputs& in);
void time_score_tokens(sampling_cases& cases, inputs& in);
void time_perplexity(sampling_cases& cases, inputs& in);
void time_dynamic(sampling_cases& cases, inputs& in);
void time_compiled(sampling_cases& cases, inputs& in);
void time_row_chains(sampling_cases& cases, inputs& in);

/// It has batch sizes, and so tables, of its own.
void time_drafts(report& out, const options& chosen);

// These are for `in_decode_step`.
void time_step_cuts(sampling_cases& cases, inputs& in);
void time_step_penalties(sampling_cases& cases, inputs& in);
void time_step_dynamic(sampling_cases& cases, inputs& in);
void time_random_chains(report& out, sampling_cases& cases, inputs& in);

}  // namespace bench
