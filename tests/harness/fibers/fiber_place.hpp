// A place like `cpu` and `gpu`, whose kernel launch is a loop over blocks of fibers.
#pragma once

#include <cstdint>
#include <cstring>
#include <llmkit/sampling.hpp>
#include <llmkit/team/block.hpp>
#include <memory>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#include "backend/dispatch.hpp"
#include "fibers/block.hpp"
#include "fibers/fiber_backend.hpp"
#include "support/dice.hpp"

namespace llmkit_test {

template <bool ReducesWords>
class fiber_place {
 public:
  fiber_place(int threads, fiber_launch launch) : threads_(threads), splits_(launch.splits), random_(launch.schedule) {}

  template <class Chain, class T, class Job>
  void launch(const lk::detail::demand& wanted, const Chain& chain, const lk::detail::batch<T>& input, const Job& job) {
    std::vector<float> summaries(lk::detail::summary_floats(input.scores.width, wanted.moments));
    // GPUs differ in their shared memory, so the overlay may find all, some or none of its room there.
    const std::size_t overlay_units = overlay_size_for(wanted, input.scores.width).total() / sizeof(unit);
    std::vector<unit> in_shared(overlay_units * random_.one_of({0u, 1u, 2u, 4u, 4u}) / 4);
    std::vector<unit> in_global(overlay_units);
    const int tiles_each = lk::detail::tiles_per_split(input.scores.width, splits_);
    std::vector<int> blocks(splits_);
    std::iota(blocks.begin(), blocks.end(), 0);
    for (int row = 0; row < input.scores.count; ++row) {
      std::uint32_t ticket = 0;
      fill_with_garbage(std::span(summaries));
      fill_with_garbage(std::span(in_global));
      random_.shuffle(blocks);
      for (const int index : blocks) {
        const lk::detail::row_share share{.index = index,
                                          .count = splits_,
                                          .tiles_each = tiles_each,
                                          .ticket = &ticket,
                                          .summaries = summaries.data(),
                                          .memory = {bytes_of(in_shared), bytes_of(in_global)}};
        fill_with_garbage(std::span(in_shared));
        fill_with_garbage(std::span(shared_.get(), 1));
        run_block(threads_, random_,
                  [&] { run_row(team(shared_->of_team), shared_->of_row, chain, input, job, row, share); });
      }
      if (ticket != 0) throw sync_error("a row's ticket was not put back to zero");
    }
  }

  template <class Work>
  void launch(const lk::detail::block_grid& grid, const Work& work) {
    if (grid.bytes > lk::detail::max_large_block_bytes || 32 * grid.warps > Work::max_threads) {
      throw std::logic_error("a GPU would refuse this launch");
    }
    std::vector<unit> memory((grid.bytes + sizeof(unit) - 1) / sizeof(unit));
    std::vector<int> blocks(grid.blocks);
    std::iota(blocks.begin(), blocks.end(), 0);
    random_.shuffle(blocks);
    for (const int block : blocks) {
      fill_with_garbage(std::span(memory));
      fill_with_garbage(std::span(&shared_->of_team, 1));
      run_block(32 * grid.warps, random_,
                [&] { work(team(shared_->of_team), block, reinterpret_cast<std::byte*>(memory.data())); });
    }
    if (tickets_ != std::vector<std::uint32_t>(tickets_.size())) throw sync_error("a ticket was not put back to zero");
  }

  [[nodiscard]] lk::detail::launch_shape shape() const { return {threads_, splits_}; }

  std::uint32_t* tickets() { return tickets_.data(); }

  /// Later kernels of an operation ask for less than its first, and find what that one has left.
  std::byte* scratch(std::size_t bytes) {
    if (scratch_.size() * sizeof(unit) < bytes) scratch_.resize(bytes / sizeof(unit));
    fill_with_garbage(std::span(scratch_).first(bytes / sizeof(unit)));
    return reinterpret_cast<std::byte*>(scratch_.data());
  }

 private:
  using team = lk::detail::block_team<fiber_threads<ReducesWords>>;

  using unit = lk::detail::tile_bits;

  static lk::detail::byte_span bytes_of(std::vector<unit>& units) {
    return lk::detail::arena_span(units.data(), units.size() * sizeof(unit));
  }

  struct shared_memory {
    typename team::storage of_team;
    lk::detail::row_storage of_row;
  };

  /// Random bits, or one byte throughout: as floats these are zero, huge, hugely negative and NaN.
  template <class T>
  void fill_with_garbage(std::span<T> memory) {
    if (memory.empty()) return;
    const std::span bytes = std::as_writable_bytes(memory);
    std::memset(bytes.data(), random_.one_of({0x00, 0x7f, 0xfe, 0xff}), bytes.size());
    if (random_.chance(0.5)) return;
    for (std::size_t at = 0; at + sizeof(std::uint64_t) <= bytes.size(); at += sizeof(std::uint64_t)) {
      const std::uint64_t bits = random_.bits();
      std::memcpy(&bytes[at], &bits, sizeof bits);
    }
  }

  int threads_;
  int splits_;
  dice random_;
  std::vector<unit> scratch_;
  std::vector<std::uint32_t> tickets_ = std::vector<std::uint32_t>(lk::detail::max_split_rows);
  std::unique_ptr<shared_memory> shared_ = std::make_unique<shared_memory>();
};

template <bool ReducesWords>
std::unique_ptr<backend> make_fiber_backend(int threads, fiber_launch launch) {
  using place = fiber_place<ReducesWords>;
  return std::make_unique<host_backend_for<place>>(place(threads, launch));
}

}  // namespace llmkit_test

template <bool ReducesWords>
struct llmkit::detail::executor<llmkit_test::fiber_place<ReducesWords>> {
  using place_type = llmkit_test::fiber_place<ReducesWords>;

  static constexpr int warp_size = 32;

  static place_facts facts(const place_type& /*on*/) { return {}; }

  static std::byte* scratch(place_type& on, std::size_t bytes) { return on.scratch(bytes); }

  static int multiprocessors(const place_type& /*on*/) { return 1; }
  static launch_shape forced_shape(const place_type& on) { return on.shape(); }
  static std::uint32_t* tickets(place_type& on) { return on.tickets(); }
};

template <bool ReducesWords>
struct llmkit::detail::launcher<llmkit_test::fiber_place<ReducesWords>> {
  static void rows(auto& on, const auto&... arguments) { on.launch(arguments...); }
  static void blocks(auto& on, const auto&... arguments) { on.launch(arguments...); }
};
