// The calling thread, as a place to run operations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/core/expert_grouping.hpp>
#include <llmkit/core/launch_shape.hpp>
#include <llmkit/runtime/executor.hpp>
#include <vector>

namespace llmkit {

/// Says that the data lives in host memory, and holds the scratch memory. Use one for each thread.
class cpu {
 public:
  /// After this, no call with this chain and within these sizes allocates scratch. For `verify_by_rejection` with a
  /// `drafter`, add its chain.
  template <class Chain, class... DraftChain>
  void reserve(const Chain& chain, std::int64_t rows, std::int64_t width, const DraftChain&... draft_chain) {
    detail::check_shape("reserve: the batch", rows, width);
    grow(detail::most_scratch(false, rows, width, chain, draft_chain...));
  }

  /// Reserves for `group_by_expert`.
  void reserve(const expert_grouping& grouping, std::int64_t tokens, std::int64_t k) {
    grow(detail::most_grouping_scratch(false, grouping, tokens, k));
  }

 private:
  friend struct detail::executor<cpu>;

  struct alignas(16) unit {
    std::byte bytes[16];
  };

  void grow(std::size_t scratch_bytes) {
    const auto at_least = [](std::vector<unit>& units, std::size_t bytes) {
      if (units.size() * sizeof(unit) < bytes) units.resize((bytes + sizeof(unit) - 1) / sizeof(unit));
    };
    at_least(block_memory_, detail::max_large_block_bytes);
    at_least(scratch_, scratch_bytes);
  }

  std::vector<unit> block_memory_;  ///< In place of a block's shared memory.
  std::vector<unit> scratch_;
};

template <>
struct detail::executor<cpu> {
  static constexpr int warp_size = 1;

  static place_facts facts(const cpu& /*on*/) { return place_facts{.is_host = true}; }
  static int multiprocessors(const cpu& /*on*/) { return 1; }
  static launch_shape forced_shape(const cpu& /*on*/) { return {0, 0}; }
  static std::uint32_t* tickets(cpu& /*on*/) { return nullptr; }

  static std::byte* scratch(cpu& on, std::size_t bytes) {
    on.grow(bytes);
    return reinterpret_cast<std::byte*>(on.scratch_.data());
  }

  static std::byte* block_memory(cpu& on) {
    on.grow(0);
    return reinterpret_cast<std::byte*>(on.block_memory_.data());
  }
};

}  // namespace llmkit
