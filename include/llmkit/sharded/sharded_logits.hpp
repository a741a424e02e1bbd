// A rank's slice of the logits, which stands for all of them in `sample` and `score_tokens`.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/head/rows.hpp>
#include <llmkit/ops/logit_source.hpp>
#include <llmkit/sharded/rank_group.hpp>
#include <llmkit/sharded/run.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit {

struct shard_options {
  std::int64_t first = 0;  ///< The id of the slice's first column.
  std::int64_t vocab = 0;  ///< The width of all slices together.
  /// Bounds a `top_k` whose `k` lies in memory, so that the ranks can exchange candidates. A row whose `k` is off or
  /// above it is then `refused`. At 0 they exchange whole rows.
  int most_count = 0;
};

namespace detail {

/// In place of a job: it takes the logits that a source has computed.
template <class Use>
struct logit_taker {
  Use use;
};

template <operation Operation, class On, class Chain, class T, class Use>
void run_job(On& /*on*/, const Chain& /*chain*/, const batch<T>& input, const logit_taker<Use>& taker) {
  taker.use(input);
}

template <class Source>
concept from_head = requires(const Source& source) { source.head.copy; };

template <class Source>
struct score_of_source {
  using type = typename Source::score;
};

template <from_head Source>
struct score_of_source<Source> {
  using type = float;
};

}  // namespace detail

/// What `sharded` returns. It points at its `rank_group`.
template <class Exchange, class Slice>
class sharded_logits {
  using score = typename detail::score_of_source<Slice>::type;

 public:
  sharded_logits(rank_group<Exchange>& ranks, const Slice& slice, const shard_options& options)
      : live_rows(slice.live_rows), ranks_(&ranks), slice_(slice), options_(options) {
    // The slices are checked by all ranks together, so that none is left waiting.
    if (options.vocab < 1 || options.vocab > max_width)
      detail::refuse("sharded: vocab is ", options.vocab, "; it must be 1 to ", max_width);
    if (options.most_count < 0 || options.most_count > max_candidates)
      detail::refuse("sharded: most_count is ", options.most_count, "; it must be 0 to ", max_candidates);
  }

  /// What the ranks exchange to draw with this chain.
  template <class Chain>
  [[nodiscard]] shard_protocol protocol(const Chain& chain) const {
    return detail::plan_shards(chain, options_.most_count).protocol;
  }

  /// The scratch that a `gpu` needs to run `chain` on up to as many rows, with top lists and lists of tokens of up
  /// to `top` entries.
  template <class Chain>
  [[nodiscard]] std::size_t scratch_bytes(const Chain& chain, int top = 0) const {
    return detail::device_scratch::overhead + most_bytes(true, chain, top);
  }

  /// Every rank must call it, and waits for the others. After it, no call within those sizes allocates or waits.
  template <detail::place On, class Chain>
  void reserve(On& on, const Chain& chain, int top = 0) const {
    (void)detail::executor<On>::facts(on);  // which refuses a gpu whose device is not current
    detail::executor<On>::scratch(on, most_bytes(detail::has_warps<On>, chain, top));
    agree(on, detail::plan_shards(chain, options_.most_count), 0);
  }

  // The rest is for the operations.

  template <class On, detail::operation Operation, class Chain>
  static constexpr bool is_compiled = detail::runs_compiled<On, Operation, Chain, score>;

  param<int> live_rows;

  [[nodiscard]] int count() const { return slice_.count(); }
  [[nodiscard]] int width() const { return static_cast<int>(options_.vocab); }
  [[nodiscard]] static bool lies_in(const detail::region& /*memory*/) { return false; }

  void claim(detail::call_checker& call, std::string_view name) const { slice_.claim(call, name); }

  template <detail::operation Operation, class On, class Chain, class Job>
  void run(On& on, const Chain& chain, const Job& job) const {
    static_assert(Operation != detail::operation::apply, "apply takes no sharded logits; sample and score_tokens do");
    const detail::call_outputs asked = detail::outputs_of(job);
    const detail::shard_sizes sizes =
        sizes_for(detail::has_warps<On>, chain, asked.results.body(), asked.words.width());
    const auto slices = agree(on, sizes.plan, std::int64_t{asked.words.digest()} * 2 + (asked.is_raw ? 1 : 0));
    if (count() == 0) return;
    const auto scratch = detail::carve<detail::shard_scratch>(on, detail::demand_of(chain), sizes);
    detail::shard_run<On, Exchange, Chain, score>{
        on, ranks_->exchange(), chain, logits(on, scratch), ranks_->rank(), slices, sizes, scratch, asked}
        .template run<Operation>(job);
  }

 private:
  template <class On>
  auto agree(On& on, const detail::shard_plan& plan, std::int64_t outputs) const {
    return detail::group_access::agree(
        *ranks_, on,
        {options_.first, slice_.width(), options_.vocab, count(), static_cast<int>(detail::format_of<score>),
         static_cast<int>(plan.protocol), plan.candidates(), outputs});
  }

  template <class Chain>
  [[nodiscard]] detail::shard_sizes sizes_for([[maybe_unused]] bool is_gpu, const Chain& chain,
                                              detail::figures_body body, int output_words) const {
    detail::shard_sizes sizes{detail::plan_shards(chain, options_.most_count),
                              ranks_->size(),
                              count(),
                              slice_.width(),
                              width(),
                              sizeof(score),
                              body,
                              output_words};
    if constexpr (detail::from_head<Slice>)
      sizes.source_bytes = detail::measure<detail::head_rows>(is_gpu, detail::demand{}, slice_.head.copy, count());
    return sizes;
  }

  template <class Chain>
  [[nodiscard]] std::size_t most_bytes(bool is_gpu, const Chain& chain, int top) const {
    if (top < 0 || top > max_top) detail::refuse("sharded: top is ", top, "; it must be 0 to ", max_top);
    const int most_words = 7 + 6 * top;  // with all ids and ranks in 64 bits
    return detail::larger(detail::claim_bytes(ranks_->size()),
                          detail::measure<detail::shard_scratch>(is_gpu, detail::demand_of(chain),
                                                                 sizes_for(is_gpu, chain, {top, top}, most_words)));
  }

  template <class On>
  detail::batch<score> logits([[maybe_unused]] On& on, [[maybe_unused]] const detail::shard_scratch& scratch) const {
    if constexpr (detail::from_head<Slice>) {
      // Shifted, so that whole tiles of global ids are aligned.
      const detail::matrix<float> kept{reinterpret_cast<float*>(scratch.computed) + options_.first % 4,
                                       detail::aligned_stride(slice_.width() + 8), count(), slice_.width()};
      const auto keep = [&](const detail::batch<float>& computed) { detail::copy_rows(on, computed, kept); };
      slice_.template run<detail::operation::apply>(on, llmkit::chain(), detail::logit_taker<decltype(keep)>{keep});
      return {kept.as<const float>(), live_rows};
    } else {
      return slice_;
    }
  }

  rank_group<Exchange>* ranks_;
  Slice slice_;
  shard_options options_;
};

/// The logits of all `ranks`, of which this one has `slice`: a matrix, its `first_rows`, or `head(hidden)` for a slice
/// of an `lm_head`. Every rank makes the same call with the same chain and noise, and gets every result.
template <class Exchange, detail::logits_like Slice>
auto sharded(rank_group<Exchange>& ranks, const Slice& slice, const shard_options& options) {
  return sharded_logits(ranks, detail::as_logits("sharded: the slice", slice), options);
}

}  // namespace llmkit
