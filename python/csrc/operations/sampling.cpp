// `sample`, `apply` and `score_tokens`, on logits from any source.
#include <algorithm>
#include <concepts>

#include "bridge/chain_call.hpp"
#include "functions.hpp"
#include "sources/head.hpp"
#include "sources/shard.hpp"
#include "sources/tasks.hpp"

namespace llmkit_torch {
namespace {

/// Of the top list and the list of tokens.
template <class Task>
int longest_list(const Task& task) {
  const int top = static_cast<int>(task.out.top_ids.memory().width);
  if constexpr (std::same_as<Task, score_list_task>) return std::max(top, task.tokens.width());
  return top;
}

/// The arguments that the three operations share.
class logits_call {
 public:
  logits_call(const argument& logits, const argument& chain, const argument& noise, const argument& live_rows)
      : shard_(logits.is(python().sharded_logits) ? &shard_in(logits) : nullptr),
        logits_(is_sharded() ? logits.fields("logits", "shard")[0] : logits),
        rows_(matrix_of(is_from_head() ? logits_.fields("hidden", "weights", "bias", "copy")[0] : logits_)),
        given_(chain, noise, live_rows, rows_.rows()) {}

  [[nodiscard]] bool is_sharded() const { return shard_ != nullptr; }
  [[nodiscard]] bool is_from_head() const { return logits_.is(python().head_logits); }
  [[nodiscard]] std::int64_t rows() const { return rows_.rows(); }
  [[nodiscard]] const lk::rng& noise() const { return given_.noise; }

  void run(const auto& task) {
    if (is_sharded()) return run_on_shard(task);
    if (is_from_head()) return run_on_head(task);
    run_on_tensor(task);
  }

  void run_on_tensor(const auto& task) { given_.run(*logits_.owner, rows_, task); }

  void run_on_head(const auto& task) const {
    with_head_logits(logits_, given_.live_rows, [&](const auto& source) {
      run_on(source, task, [&](const auto& chain) { return scratch_for(chain, source); });
    });
  }

 private:
  static shard& shard_in(const argument& logits) {
    return content_of<shard>(attribute(logits.fields("logits", "shard")[1].object, "_shard").get());
  }

  void run_on_shard(const auto& task) {
    const auto run_slice = [&](const auto& slice) {
      const auto source = lk::sharded(shard_->ranks, slice, shard_->options);
      run_on(source, task, [&](const auto& chain) { return source.scratch_bytes(chain, longest_list(task)); });
    };
    if (is_from_head()) return with_head_logits(logits_, given_.live_rows, run_slice);
    rows_.with_scores([&]<class View>(const View& view) { run_slice(lk::padded_rows<View>{view, given_.live_rows}); });
  }

  void run_on(const auto& source, const auto& task, const auto& scratch_bytes) const {
    given_.chain.visit([&](const auto& stages) {
      const lk::detail::spliced_chain chain(stages);
      logits_.owner->run([&] { return scratch_bytes(chain); },
                         [&](auto& on) { run_on_source(on, chain, source, task); });
    });
  }

  shard* shard_;
  argument logits_;  ///< Of this rank.
  tensor rows_;      ///< It has a row for each row of the logits.
  chain_call given_;
};

}  // namespace

void sample(call& own) {
  const auto [logits, chain, noise, live_rows, raw] = own.reads("logits", "chain", "noise", "live_rows", "raw");
  const auto [tokens, status, logprobs, ranks, top_ids, top_logprobs] =
      own.writes("tokens", "status", "logprobs", "ranks", "top_ids", "top_logprobs");
  logits_call given(logits, chain, noise, live_rows);
  given.run(sample_task{given.noise(),
                        {.tokens = result(tokens),
                         .logprobs = result(logprobs),
                         .status = result(status),
                         .ranks = result(ranks),
                         .top_ids = result(top_ids),
                         .top_logprobs = result(top_logprobs),
                         .raw = raw.flag()}});
}

void apply(call& own) {
  const auto [logits, chain, noise, live_rows] = own.reads("logits", "chain", "noise", "live_rows");
  logits_call given(logits, chain, noise, live_rows);
  if (given.is_sharded()) logits.refuse("whole");
  tensor out = matrix_of(own.writes("out")[0], use::updated);
  if (given.is_from_head()) {
    out.require_type(out.holds<float>(), "float32, for the logits of a head");
    return given.run_on_head(apply_task<float>{given.noise(), out.table<float>()});
  }
  out.with_score_type(
      [&]<class T>(std::type_identity<T>) { given.run_on_tensor(apply_task<T>{given.noise(), out.table<T>()}); });
}

void score_tokens(call& own) {
  const auto [logits, chain, noise, live_rows, tokens, is_list] =
      own.reads("logits", "chain", "noise", "live_rows", "tokens", "is_list");
  const auto writes = own.writes("logprobs", "ranks", "top_ids", "top_logprobs", "status", "entropy");
  const auto outputs = [&]<class Outputs>(std::type_identity<Outputs>) {
    return Outputs{result(writes[0]), result(writes[1]), result(writes[2]),
                   result(writes[3]), result(writes[4]), result(writes[5])};
  };
  logits_call given(logits, chain, noise, live_rows);
  if (is_list.flag()) {
    return given.run(score_list_task{given.noise(), form_of<lk::id_list>(tokens, {given.rows()}),
                                     outputs(std::type_identity<lk::score_list_outputs>{})});
  }
  tensor ids(tokens);
  ids.require_shape(ids.size() == given.rows(), "[", given.rows(), "], or a row of tokens for each row");
  ids.with_integer_type([&]<class T>(std::type_identity<T>) {
    given.run(
        score_one_task<T>{given.noise(), ids.vector<const T>(), outputs(std::type_identity<lk::score_outputs>{})});
  });
}

}  // namespace llmkit_torch
