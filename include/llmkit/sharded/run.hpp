// Launches the kernels and the exchanges of each protocol.
#pragma once

#include <array>
#include <cstddef>
#include <llmkit/runtime/run_job.hpp>
#include <llmkit/sharded/agreement.hpp>
#include <llmkit/sharded/call_outputs.hpp>
#include <llmkit/sharded/candidates_job.hpp>
#include <llmkit/sharded/move_slices.hpp>
#include <llmkit/sharded/scratch.hpp>
#include <llmkit/sharded/slice_job.hpp>
#include <span>

namespace llmkit::detail {

template <class On, class T>
void copy_rows(On& on, const batch<T>& from, const matrix<T>& to) {
  using work = copy_rows_work<bits_of<T>>;
  launcher<On>::blocks(on, block_grid{to.count, warps_on<On>(work::max_threads)},
                       work{from.scores.template as<const bits_of<T>>(), to.template as<bits_of<T>>(), from.live_rows});
}

/// One call on one rank.
template <class On, class Exchange, class Chain, class T>
struct shard_run {
  On& on;
  Exchange& exchange;
  const Chain& chain;
  batch<T> input;
  int rank;
  std::span<const rank_claim> slices;
  const shard_sizes& sizes;
  const shard_scratch& scratch;
  const call_outputs& asked;

  template <operation Operation, class Job>
  void run(const Job& job) const {
    if (sizes.plan.protocol == shard_protocol::whole_rows) return run_on_whole_rows<Operation>(job);
    if (sizes.plan.protocol == shard_protocol::candidates) {
      const auto notes = gather_notes(job.noise, {.task = slice_task::list, .may_force = sizes.plan.may_force},
                                      sizes.plan.candidates());
      launch(candidates_job<Job, T>{after_chain_only(job), notes, sizes.vocab, input.live_rows});
      if (asked.is_raw) score(job.noise);
    } else {
      if constexpr (Operation == operation::sample) draw(job.noise);
      if (asked.has_scores) score(job.noise);
    }
  }

 private:
  template <class Job>
  void launch(const Job& job) const {
    job_kernels<Job>::launch(on, chain, batch<T>{{nullptr, 0, sizes.rows, sizes.vocab}}, job);
  }

  void read_slice(const rng& noise, const slice_request& request, const mailbox<slice_note>& notes,
                  const mailbox<slice_figures>& figures = {}) const {
    launch(slice_job<T>{noise, input.scores, first(), sizes.vocab, input.live_rows, request, notes, figures});
  }

  mailbox<slice_note> gather_notes(const rng& noise, const slice_request& request, int words) const {
    const mailbox<slice_note> notes = scratch.notes.with_words(words);
    read_slice(noise, request, notes);
    exchange.all_gather(on, notes.sent(), notes.received());
    return notes;
  }

  /// Lets a list's scorer write into this rank's messages.
  static list_scorer scorer_for(const list_scorer& wanted, const figures_body& body,
                                const mailbox<slice_figures>& figures) {
    if (body.listed == 0) return {};
    const auto table = [&]<class Value>(Value* first) {
      return llmkit::rows(first, figures.rows, body.listed, 2 * (figures.head_words + figures.words));
    };
    key* first = figures.own_body(0);
    list_scorer own{wanted.tokens, table(reinterpret_cast<float*>(first) + body.listed_scores())};
    if (wanted.ranks.given()) own.ranks = table(reinterpret_cast<int*>(first) + body.listed_ranks());
    return own;
  }

  void merge_figures(const rng& noise, slice_request request, const row_results& results) const {
    request.body = results.body();
    const mailbox<slice_figures> figures = scratch.figures.with_words(request.body.words());
    request.needs_entropy = results.scorer.out.entropy.given();
    request.needs_total = results.scorer.reads_total() || request.needs_entropy || results.listed.logprobs.given();
    request.listed = scorer_for(results.listed, request.body, figures);
    mailbox<slice_note> notes;
    if (request.has_peaks) {
      slice_request for_peak = request;
      for_peak.task = slice_task::peak;
      notes = gather_notes(noise, for_peak, request.needs_rank ? larger(request.body.listed, 1) : 0);
    }
    read_slice(noise, request, notes, figures);
    exchange.all_gather(on, figures.sent(), figures.received());
    const int threads = figures.words > 0 ? merge_figures_work::max_threads : 32;
    launcher<On>::blocks(on, block_grid{sizes.rows, warps_on<On>(threads)},
                         merge_figures_work{figures, input.live_rows, results});
  }

  void draw(const rng& noise) const {
    const score_outputs& out = asked.results.scorer.out;
    score_outputs of_draw{.status = out.status};
    if (!asked.has_scores) of_draw.logprobs = out.logprobs;
    merge_figures(noise, {.task = slice_task::draw, .has_peaks = true}, {asked.results.tokens, {of_draw}});
  }

  /// Writes the figures of the tokens that were given, or have just been drawn.
  void score(const rng& noise) const {
    score_outputs out = asked.results.scorer.out;
    if (asked.results.tokens.given()) out.status = {};
    const bool needs_rank = out.ranks.given() || asked.results.listed.ranks.given();
    merge_figures(noise,
                  {.task = slice_task::weigh,
                   .is_raw = asked.is_raw,
                   .has_peaks = needs_rank || (!asked.is_raw && sizes.plan.needs_peak),
                   .needs_rank = needs_rank,
                   .tokens = asked.scored},
                  {{}, {out}, asked.results.listed});
  }

  template <operation Operation, class Job>
  void run_on_whole_rows(const Job& job) const {
    const matrix<T> share{reinterpret_cast<T*>(scratch.joined), aligned_stride(sizes.vocab), sizes.rows_of(rank),
                          sizes.vocab};
    send_slices();
    if (share.count > 0) {
      join_slices(share);
      run_job<Operation>(on, chain, batch<T>{share.template as<const T>(), input.live_rows, sizes.first_row_of(rank)},
                         job);
    }
    if (sizes.plan.has_hidden_state) return;  // every rank has run every row
    if constexpr (Operation == operation::sample && features_of<Chain>::may_update_state) {
      if (sizes.plan.state_bytes > 0) return share_results(chain);
    }
    share_results(llmkit::chain());
  }

  void send_slices() const {
    const T* own = input.scores.first;
    const int copies = sizes.plan.has_hidden_state ? sizes.ranks : 1;
    const std::int64_t entries = std::int64_t{sizes.rows} * sizes.width;
    if (copies > 1 || (sizes.rows > 1 && input.scores.stride != sizes.width)) {
      T* packed = reinterpret_cast<T*>(scratch.packed);
      for (int copy = 0; copy < copies; ++copy)
        copy_rows(on, input, matrix<T>{packed + copy * entries, sizes.width, sizes.rows, sizes.width});
      own = packed;
    }

    const auto bytes_of = [](std::int64_t count) { return static_cast<std::size_t>(count) * sizeof(T); };
    std::array<std::size_t, max_ranks> sent{};
    std::array<std::size_t, max_ranks> received{};
    for (std::size_t peer = 0; peer < slices.size(); ++peer) {
      sent[peer] = bytes_of(std::int64_t{sizes.rows_of(static_cast<int>(peer))} * sizes.width);
      received[peer] = bytes_of(sizes.rows_of(rank) * slices[peer].width);
    }
    const std::span<const std::byte> from(reinterpret_cast<const std::byte*>(own), bytes_of(copies * entries));
    const std::span<std::byte> to(scratch.arrived, bytes_of(std::int64_t{sizes.rows_of(rank)} * sizes.vocab));
    exchange.all_to_all(on, parcels<const std::byte>{from, std::span(sent).first(slices.size())},
                        parcels<std::byte>{to, std::span(received).first(slices.size())});
  }

  void join_slices(const matrix<T>& share) const {
    using bits = bits_of<T>;
    join_slices_work<bits> work{reinterpret_cast<const bits*>(scratch.arrived), share.template as<bits>()};
    int before = 0;
    for (std::size_t peer = 0; peer < slices.size(); ++peer) {
      work.slices[peer] = {static_cast<int>(slices[peer].first), static_cast<int>(slices[peer].width), before};
      before += work.slices[peer].width;
    }
    launcher<On>::blocks(on, block_grid{share.count * sizes.ranks, warps_on<On>(work.max_threads)}, work);
  }

  template <class Stateful>
  void share_results(const Stateful& stateful) const {
    const result_records& records = scratch.records;
    share_results_work<Stateful> work{
        true, sizes.first_row_of(rank), sizes.rows, input.live_rows, records, asked.words, asked.results, stateful};
    const int warps = warps_on<On>(work.max_threads);
    launcher<On>::blocks(on, block_grid{records.rows_each, warps}, work);
    const auto words = static_cast<std::size_t>(records.rows_each) * static_cast<std::size_t>(records.words);
    exchange.all_gather(on, std::as_bytes(std::span(records.own, words)),
                        std::as_writable_bytes(std::span(records.all, words * slices.size())));
    work.packs = false;
    launcher<On>::blocks(on, block_grid{sizes.rows, warps}, work);
  }

  [[nodiscard]] int first() const { return static_cast<int>(slices[static_cast<std::size_t>(rank)].first); }
};

}  // namespace llmkit::detail
