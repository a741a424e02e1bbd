// How well a model predicts given tokens, summed over batches of logits.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/decode/loss_jobs.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit {
namespace detail {

/// A pointer, or a span or container whose first element is meant.
template <class Sum>
concept sum_pointer = array_like<Sum> && std::same_as<element_of<Sum>, perplexity_sum>;

/// A sequence has a row of logits for each of its labels, or for each but the last.
inline int rows_per_sequence(const slot_table& labels, int rows) {
  const std::int64_t for_all = std::int64_t{labels.tokens} * labels.k;
  if (rows == for_all) return labels.k;
  if (rows == for_all - labels.tokens) return labels.k - 1;
  refuse("logits has ", rows, " rows; for ", labels.tokens, " sequences of ", labels.k, " labels it must have ",
         for_all, ", or ", for_all - labels.tokens, " without each one's last");
}

template <class On, class Chain, class T>
void add_losses(On& on, const Chain& chain, const batch<T>& input, const slot_table& labels,
                const attention_flags& attention, const row_state<perplexity_sum>& sum) {
  const int rows = input.scores.count;
  const int rows_each = rows_per_sequence(labels, rows);
  call_checker call(on, rows, input.scores.width);
  call.reads("logits", input.scores);
  call.runs(chain, rng{}, chain_use::scores);
  call.reads("labels", labels, labels.tokens);
  call.reads("attention_mask", attention, labels.tokens);
  call.set_rows(1);
  call.arguments().require("the sum", sum);

  if (rows == 0) return;

  const auto scratch = carve<loss_scratch>(on, demand_of(chain), rows, input.scores.width);
  run_job<operation::perplexity>(
      on, chain, input,
      loss_job{{}, {{}, {}, {{.logprobs = scratch.logprobs}}}, labels, attention, rows_each, scratch.kinds});
  run_work(on, {1, warps_on<On>(loss_sum_work::max_threads), loss_sum_work::block_bytes},
           loss_sum_work{scratch.logprobs, scratch.kinds, rows, sum[0]});
}

}  // namespace detail

/// Adds to `*sum`, which is in the memory of `on`, the losses of a batch under the softmax of what `chain` leaves.
///
/// `labels` is `rows(data, sequences, length)`. `logits` has the sequences one after the other, and row `t` of each
/// predicts its label `t + 1`, unless that is `ignored_label`. Rows that predict nothing are not read.
template <detail::place On, class Chain, detail::matrix_view Logits, detail::id_matrix Labels, detail::sum_pointer Sum>
void add_to_perplexity(On&& on, const Chain& chain, const Logits& logits, const Labels& labels, Sum&& sum) {
  detail::add_losses(on, chain, detail::as_batch("logits", logits), {"labels", labels}, {}, sum);
}

/// Adds the losses of a batch with a mask of the labels' shape, of `bool` or integers. A token is predicted only if
/// neither its own entry nor the one before is 0.
template <detail::place On, class Chain, detail::matrix_view Logits, detail::id_matrix Labels, detail::matrix_view Mask,
          detail::sum_pointer Sum>
  requires std::integral<typename Mask::value_type>
void add_to_perplexity(On&& on, const Chain& chain, const Logits& logits, const Labels& labels,
                       const Mask& attention_mask, Sum&& sum) {
  const detail::slot_table table("labels", labels);
  const auto mask = detail::as_any_matrix<const typename Mask::value_type>("attention_mask", attention_mask);
  if (mask.count != table.tokens || mask.width != table.k) {
    detail::refuse("attention_mask has ", mask.count, " rows of ", mask.width, "; it must have ", table.tokens, " of ",
                   table.k, ", as labels has");
  }
  detail::add_losses(on, chain, detail::as_batch("logits", logits), table, detail::attention_flags(mask), sum);
}

}  // namespace llmkit
