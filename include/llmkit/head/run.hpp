// Launches the kernels of an operation on hidden states.
#pragma once

#include <concepts>
#include <cstddef>
#include <llmkit/head/prepare.hpp>
#include <llmkit/head/rescore.hpp>
#include <llmkit/head/screen.hpp>
#include <llmkit/head/settle_job.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit::detail {

constexpr int divided_up(int count, int by) { return (count + by - 1) / by; }

/// A second round always settles a count, a threshold or a chain with no cut. Only a mass cut gains from a third.
template <class Chain>
int rounds_for(const Chain& chain) {
  bool has_counted = false;
  bool may_weigh = false;
  link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
    if constexpr (has_count<Stage>) has_counted |= stage.known_count() > 0;
    if constexpr (is_chain<Stage> || (rule<bound_t<Stage>> && !only_counts<bound_t<Stage>>)) may_weigh |= !has_counted;
  });
  return may_weigh ? 3 : 2;
}

/// The dynamic shared memory that a block may have.
template <class On>
int most_block_bytes([[maybe_unused]] const On& on) {
  if constexpr (std::same_as<On, gpu>) {
    return executor<gpu>::shared_memory(on).per_block - 512;
  } else {
    return static_cast<int>(max_large_block_bytes);
  }
}

/// The arguments of a call, but for the chain and the outputs.
template <class T>
struct head_input {
  head_weights<T> weights;
  head_copy copy;
  any_scores<const void> hidden;
  int rows = 0;
  param<int> live_rows;
  output_array<int> rescored;
};

template <class On, class Chain, class T>
class head_run {
 public:
  head_run(On& on, const Chain& chain, const head_input<T>& input)
      : on_(on),
        chain_(chain),
        input_(input),
        rows_(carve<head_rows>(on, demand_of(chain), input.copy, input.rows)),
        logits_{rows_.logits.as<const float>(), input.live_rows} {}

  /// For an operation that needs every logit.
  template <operation Operation, class Job>
  void run_on_all(const Job& job) const {
    compute_all();
    run_job<Operation>(on_, chain_, logits_, job);
  }

  template <class Draw>
  void draw(const Draw& job) const {
    if (job.results.raw && !job.only_draws()) {
      compute_all();
      return settle(job, 1, 1);
    }
    prepare(deviations_for(input_.copy.vocab));
    screen();
    const int rounds = rounds_for(chain_);
    for (int round = 0; round < rounds; ++round) {
      settle(job, round, rounds);
      rescore(round, rounds);
    }
    settle(job, rounds, rounds);
  }

 private:
  void compute_all() const {
    prepare(0);
    rescore(0, 1);
  }

  void prepare(float deviations) const {
    const int threads = smaller(input_.copy.padded_depth() / 4, prepare_work::max_threads);
    launcher<On>::blocks(
        on_, block_grid{rows_.padded_count(), warps_on<On>(threads), prepare_work::bytes},
        prepare_work{input_.copy, rows_, input_.hidden, input_.live_rows, input_.rescored, deviations});
  }

  void screen() const {
    const screen_job job{input_.copy, input_.weights.bias, rows_, input_.live_rows};
    if constexpr (has_warps<On>) {
      for (int first = 0; first < rows_.count; first += 8 * bundle_rows) {
        const int bundles = smaller(divided_up(rows_.count - first, bundle_rows), 8);
        if (bundles <= 4) {
          screen<screen_work<4>>(job, first, bundles);
        } else {
          screen<screen_work<8>>(job, first, bundles);
        }
      }
    } else {
      launcher<On>::blocks(on_, block_grid{}, serial_screen_work{job});
    }
  }

  /// All warps have as many groups, and all slices as many panels, so that the bus is as busy at the end as before.
  template <class Work>
  void screen(const screen_job& job, int first_row, int bundles) const {
    const int groups = input_.copy.groups();
    const int blocks = smaller(executor<On>::multiprocessors(on_), groups);
    const int groups_each = divided_up(groups, blocks * Work::max_threads / 32);
    const int panel_bytes = bundles * Work::bundle_panel_bytes;
    const int slices = divided_up(input_.copy.panels(), most_block_bytes(on_) / panel_bytes);
    const int slice_panels = divided_up(input_.copy.panels(), slices);
    const block_grid grid{blocks, divided_up(groups, blocks * groups_each),
                          static_cast<std::size_t>(slice_panels) * static_cast<std::size_t>(panel_bytes)};
    launcher<On>::blocks(on_, grid, Work{job, first_row, blocks, slice_panels});
  }

  void rescore(int round, int rounds) const {
    using work = rescore_work<T>;
    const int blocks = has_warps<On> ? work::least_blocks * executor<On>::multiprocessors(on_) : 1;
    launcher<On>::blocks(on_, block_grid{blocks, warps_on<On>(work::max_threads)},
                         work{input_.weights, rows_, blocks, round, round + 1 == rounds});
  }

  template <class Draw>
  void settle(const Draw& job, int round, int rounds) const {
    using settling = settle_job<Draw>;
    job_kernels<settling>::launch(on_, chain_, logits_,
                                  settling{job.noise, job, rows_, input_.rescored, round, rounds});
  }

  On& on_;
  const Chain& chain_;
  const head_input<T>& input_;
  head_rows rows_;
  batch<float> logits_;
};

}  // namespace llmkit::detail
