// A place like `cpu` and `gpu`, whose kernel launch is a loop over blocks of fibers.
#pragma once

#include <algorithm>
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
#include "support/pool_counters.hpp"

namespace llmkit_test {

template <bool ReducesWords>
class fiber_place {
 public:
  fiber_place(int threads, fiber_launch launch)
      : shape_{threads, launch.is_cluster ? std::min(launch.splits, lk::detail::max_cluster_blocks) : launch.splits,
               launch.is_cluster},
        has_spare_scratch_(launch.has_spare_scratch),
        random_(launch.schedule) {}

  template <class Chain, class T, class Job>
  void launch(const lk::detail::demand& wanted, const Chain& chain, const lk::detail::batch<T>& input, const Job& job) {
    std::vector<float> summaries(lk::detail::summary_floats(input.scores.width, wanted.moments));
    // GPUs differ in their shared memory, so the overlay may find all, some or none of its room there.
    const std::size_t overlay_units = overlay_size_for(wanted, input.scores.width).total() / sizeof(unit);
    const std::size_t shared_units = overlay_units * random_.one_of({0u, 1u, 2u, 4u, 4u}) / 4;
    const auto row_bytes = static_cast<std::uint32_t>(overlay_units * sizeof(unit));
    const bool has_pool = row_bytes > 0 && random_.chance(0.5);
    std::vector<unit> in_global(has_pool ? lk::detail::least_pool_bytes(row_bytes) / sizeof(unit) : overlay_units);
    const lk::detail::byte_span global = lk::detail::arena_span(in_global.data(), in_global.size() * sizeof(unit));
    pool_counters counters(random_.one_of({0u, 1u}));
    lk::detail::overlay_memory of_row{{}, global};
    if (has_pool) of_row = {{}, {}, lk::detail::pool_in(global.data, global.size, row_bytes, counters.words.data())};
    for (int row = 0; row < input.scores.count; ++row) {
      fill_with_garbage(std::span(summaries));
      fill_with_garbage(std::span(in_global));
      const lk::detail::block_grid grid{shape_.splits, shape_.threads / 32,
                                        sizeof(lk::detail::row_storage) + shared_units * sizeof(unit),
                                        shape_.is_cluster ? shape_.splits : 1};
      run_grid(grid, [&](const team& own, int block, std::byte* memory) {
        auto* storage = reinterpret_cast<lk::detail::row_storage*>(memory);
        const lk::detail::row_share share{.index = block,
                                          .count = shape_.splits,
                                          .is_cluster = grid.cluster_blocks > 1,
                                          .tiles_each = lk::detail::tiles_per_split(input.scores.width, shape_.splits),
                                          .ticket = tickets(),
                                          .summaries = summaries.data(),
                                          .memory = {lk::detail::arena_span(storage + 1, shared_units * sizeof(unit)),
                                                     of_row.in_global, of_row.pool}};
        run_row(own, *storage, chain, input, job, row, share);
      });
      if (!counters.is_all_back()) throw sync_error("a lease was not given back");
    }
  }

  template <class Work>
  void launch(const lk::detail::block_grid& grid, const Work& work) {
    if (grid.bytes > lk::detail::max_large_block_bytes || 32 * grid.warps > Work::max_threads) {
      throw std::logic_error("a GPU would refuse this launch");
    }
    run_grid(grid, work);
  }

  [[nodiscard]] lk::detail::launch_shape shape() const { return shape_; }

  [[nodiscard]] bool has_spare_scratch() const { return has_spare_scratch_; }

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

  /// Runs the clusters one after another, in any order. A block's memory starts with its team's storage.
  template <class Work>
  void run_grid(const lk::detail::block_grid& grid, const Work& work) {
    const auto units_for = [](std::size_t bytes) { return (bytes + sizeof(unit) - 1) / sizeof(unit); };
    const std::size_t team_units = units_for(sizeof(typename team::storage));
    std::vector<unit> memory((team_units + units_for(grid.bytes)) * grid.cluster_blocks);
    std::vector<int> clusters(grid.blocks / grid.cluster_blocks);
    std::iota(clusters.begin(), clusters.end(), 0);
    random_.shuffle(clusters);
    for (const int cluster : clusters) {
      run_cluster(
          grid.cluster_blocks, 32 * grid.warps, std::as_writable_bytes(std::span(memory)), random_,
          [&](std::span<std::byte> bytes) { fill_with_garbage(bytes); },
          [&](std::byte* own) {
            const int block = cluster * grid.cluster_blocks + static_cast<int>(fiber_primitives::block_in_cluster());
            work(team(*reinterpret_cast<typename team::storage*>(own)), block, own + team_units * sizeof(unit));
          });
    }
    if (tickets_ != std::vector<std::uint32_t>(tickets_.size())) throw sync_error("a ticket was not put back to zero");
  }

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

  lk::detail::launch_shape shape_;
  bool has_spare_scratch_;
  dice random_;
  std::vector<unit> scratch_;
  std::vector<std::uint32_t> tickets_ = std::vector<std::uint32_t>(lk::detail::max_split_rows);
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

  static bool has_scratch(const place_type& on, std::size_t /*bytes*/) { return on.has_spare_scratch(); }

  static int multiprocessors(const place_type& /*on*/) { return 1; }
  static launch_shape forced_shape(const place_type& on) { return on.shape(); }
  static std::uint32_t* tickets(place_type& on) { return on.tickets(); }
};

template <bool ReducesWords>
struct llmkit::detail::launcher<llmkit_test::fiber_place<ReducesWords>> {
  static void rows(auto& on, const auto&... arguments) { on.launch(arguments...); }
  static void blocks(auto& on, const auto&... arguments) { on.launch(arguments...); }

  template <class Work>
  static int largest_cluster(auto& /*on*/, int /*clusters*/, int most) {
    return most;
  }
};
