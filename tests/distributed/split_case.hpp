// A random call on a split vocabulary, in one rank's memory. A seed gives every rank the same.
#pragma once

#include <cstdint>
#include <llmkit/sharded.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/dice.hpp"

namespace llmkit_test {

namespace lk = llmkit;

/// The stages that the fibers and the GPU compile: one of each kind that the protocols tell apart.
using few_stages = lk::detail::union_of<
    lk::detail::plain_stages,
    lk::detail::type_set<lk::detail::repetition_penalty_stage, lk::detail::bitmask_stage, lk::detail::min_tokens_stage,
                         lk::detail::mirostat_stage, lk::detail::thinking_budget_stage>>;

struct case_limits {
  bool on_gpu = false;
  bool has_few_stages = false;
  int most_vocab = 300000;
};

struct split_results {
  std::vector<std::int64_t> tokens;
  std::vector<lk::row_status> status;
  std::vector<int> ranks;
  std::vector<std::int64_t> top_ids;
  std::vector<float> logprobs;
  std::vector<float> top_logprobs;
  std::vector<float> entropy;
  std::vector<float> states;
};

std::vector<float> random_floats(int count, std::uint64_t number);

/// Empty if the two agree: exactly, but for 1e-5 in log-probabilities and entropies.
std::string difference(const split_results& split, const split_results& whole);

class split_case {
 public:
  split_case(std::uint64_t number, int ranks, const case_limits& limits);

  [[nodiscard]] lk::shard_options options_of(int rank) const { return {firsts_[rank], vocab_, most_count_}; }

  /// The rank's slice, or at -1 the whole rows, in memory of just that size.
  template <class T>
  auto logits(int rank) {
    const int first = rank < 0 ? 0 : firsts_[rank];
    const int width = rank < 0 ? vocab_ : widths_[rank];
    const int stride = width + gap_;
    std::vector<T> own((rows_ - 1) * stride + width, T(NAN));
    for (int row = 0; row < rows_; ++row) {
      for (int i = 0; i < width; ++i) own[row * stride + i] = T(scores_[row * vocab_ + first + i]);
    }
    return lk::first_rows(lk::rows(store(own), rows_, width, stride), live_rows_);
  }

  [[nodiscard]] split_results read() const;

  std::string text;  ///< For messages.
  lk::detail::spliced_chain chain{lk::chain()};
  lk::rng noise;
  lk::sample_outputs outputs;
  lk::score_list_outputs scores;
  std::span<const int> given;  ///< If there are any, they are scored, and nothing is drawn.
  lk::id_list listed;          ///< In place of those, several for each row.

 private:
  template <class T>
  std::span<T> store(const std::vector<T>& values) {
    return {static_cast<T*>(store_bytes(values.data(), values.size() * sizeof(T))), values.size()};
  }

  template <class T, class Make>
  std::span<T> random_array(int count, Make make) {
    std::vector<T> values(count);
    for (T& value : values) value = make();
    return store(values);
  }

  template <class T>
  lk::param<T> random_param(std::initializer_list<T> choices);

  template <class T>
  [[nodiscard]] std::vector<T> load(std::span<T> array) const;

  void* store_bytes(const void* bytes, std::size_t size);
  void split(int ranks);
  void fill_row(std::span<float> row);
  int random_id();
  lk::id_list random_ids(int width);
  lk::dynamic_chain entrywise_stage();
  lk::dynamic_chain any_stage();
  lk::dynamic_chain gating_stage();
  lk::dynamic_chain budget_stage();
  lk::dynamic_chain count_stage();
  void make_chain();
  void make_outputs();

  case_limits limits_;
  dice random_;
  std::vector<std::shared_ptr<void>> memory_;
  int vocab_ = 0;
  int rows_ = 0;
  int gap_ = 0;
  int most_count_ = 0;
  std::vector<int> firsts_;
  std::vector<int> widths_;
  std::vector<float> scores_;
  std::vector<int> likely_ids_;  ///< Lists favour them, so that stages change the best entries.
  std::span<const int> live_rows_;
  lk::history past_;
  std::vector<std::span<float>> states_;
  std::span<std::int64_t> tokens_;
  std::span<lk::row_status> status_;
  std::span<int> ranks_;
  std::span<std::int64_t> top_ids_;
  std::span<float> logprobs_;
  std::span<float> top_logprobs_;
  std::span<float> entropy_;
};

}  // namespace llmkit_test
