// The checks that operations share. Each array is named once, for its size, its place and its overlaps.
#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/noise.hpp>
#include <llmkit/runtime/executor.hpp>
#include <string_view>
#include <vector>

namespace llmkit::detail {

/// What an operation does with the states of stages, and with its noise.
enum class chain_use : std::uint8_t {
  reads,   ///< It reads the states, and needs a step only for a coin.
  scores,  ///< The same, but it cannot take a stage with state.
  draws,
};

class call_checker {
 public:
  template <class On>
  call_checker(const On& on, int rows, int width)
      : place_(executor<On>::facts(on)), claims_(place_.why_unreachable), rows_(rows), width_(width) {
    claims_.add("the lent scratch", place_.lent_scratch, place_.lent_scratch.count, access::written);
  }

  // For a call that has batches of several shapes.
  void set_rows(int rows) { rows_ = rows; }
  void set_width(int width) { width_ = width; }

  /// For parameters and lists that belong to no stage.
  [[nodiscard]] checker arguments() { return {claims_, access::read, rows_, width_}; }

  // Arrays and tables have an entry for each row, unless `count` says otherwise.

  void reads(std::string_view name, const auto& input) { reads(name, input, rows_); }
  void reads(std::string_view name, const auto& input, std::int64_t count) {
    claims_.add(name, input.memory(), count, access::read);
  }

  template <class T>
  void reads_batch(std::string_view name, const batch<T>& input) {
    reads(name, input.scores);
    arguments().require("first_rows: count", input.live_rows);
  }

  void writes(std::string_view name, const auto& output) { writes(name, output, rows_); }
  void writes(std::string_view name, const auto& output, std::int64_t count, access how = access::written) {
    const region memory = output.memory();
    require_plain_rows(name, count, memory.width, memory.stride, memory.entry_stride);
    claims_.add(name, memory, count, how);
    has_output_ = true;
  }

  /// For an output that may be left out.
  void may_write(std::string_view name, const auto& output, auto... count) {
    if (output.given()) writes(name, output, count...);
  }

  [[nodiscard]] bool has_output() const { return has_output_; }

  /// Checks a chain alone, as `validate` does.
  template <class Chain>
  void runs(const Chain& chain) {
    check_chain(chain, of_chain());
  }

  template <class Chain>
  void runs(const Chain& chain, const rng& noise, chain_use use) {
    runs(chain);
    of_chain().require("rng: seed", noise.seed);
    of_chain().require("rng: step", noise.step);
    if (use == chain_use::draws) require_step("a draw", noise);
    link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
      if constexpr (!is_chain<Stage>) {
        if (use != chain_use::draws && tosses_coin(stage)) require_step("a stage with a coin, such as xtc,", noise);
        if (use == chain_use::scores && has_state<Stage>) {
          refuse(
              "a chain with state, such as mirostat's, cannot be scored apart from the draw, which changes it; "
              "ask sample for logprobs, ranks, top_ids and top_logprobs");
        }
      }
    });
  }

  /// Refuses two rows that pass `is_live(row)` and share a slot, if the slots are in host memory.
  template <class IsLive>
  void require_own_slots(std::string_view name, const slot_map& slots, IsLive is_live) const {
    if (!place_.is_host || !slots.slots.given()) return;
    std::vector<row_use> uses;
    for (int row = 0; row < rows_; ++row) {
      if (slots[row] >= 0 && is_live(row)) uses.push_back({slots[row], row});
    }
    if (const row_use* twins = first_shared(uses)) {
      refuse(name, ": rows ", twins[0].row, " and ", twins[1].row, " share slot ", twins->of, "; each needs its own");
    }
  }

  /// Does so for every state of the chain. Returns the slots that are left for the device to check: the first state's.
  template <class Chain, class IsLive>
  [[nodiscard]] slot_map require_own_states(const Chain& chain, IsLive is_live) const {
    if (!place_.is_host) return claims_.states().empty() ? slot_map{} : claims_.states().front().slots;
    for (const auto& state : claims_.states()) require_own_slots(state.name, state.slots, is_live);
    link_traits<Chain>::for_each(chain, [&]<class Link>([[maybe_unused]] const Link& link) {
      if constexpr (is_chain<Link>) require_own_states_in_rows(link_traits<Link>::chains(link), is_live);
    });
    return {};
  }

  [[nodiscard]] const memory_claims& claims() const { return claims_; }

 private:
  /// A row's use of a slot or of an address.
  struct row_use {
    std::intptr_t of = 0;
    int row = 0;

    auto operator<=>(const row_use&) const = default;
  };

  /// Sorts them, and returns the first of two neighbours that use one thing, or null.
  static const row_use* first_shared(std::vector<row_use>& uses) {
    std::sort(uses.begin(), uses.end());
    const auto found = std::adjacent_find(uses.begin(), uses.end(), [](row_use a, row_use b) { return a.of == b.of; });
    return found == uses.end() ? nullptr : &*found;
  }

  /// For a `row_chains` in host memory. Each row's chain may point at other arrays, so states go by their addresses.
  template <class Chain, class IsLive>
  void require_own_states_in_rows(const row_state<const Chain>& chains, IsLive is_live) const {
    std::vector<row_use> uses;
    for (int row = 0; row < rows_; ++row) {
      if (!is_live(row) || chains[row] == nullptr) continue;
      link_traits<Chain>::for_each(*chains[row], [&]<class Stage>([[maybe_unused]] const Stage& stage) {
        if constexpr (has_state<Stage>) {
          if (const auto* own = stage.state[row]) uses.push_back({reinterpret_cast<std::intptr_t>(own), row});
        }
      });
    }
    if (const row_use* twins = first_shared(uses)) {
      refuse("row_chains: rows ", twins[0].row, " and ", twins[1].row, " share a stage's state; each needs its own");
    }
  }

  [[nodiscard]] checker of_chain() { return {claims_, access::read_by_chain, rows_, width_}; }

  void require_step(std::string_view user, const rng& noise) const {
    if (!noise.step.given()) {
      refuse(user, " needs its step; pass rng{.seed = seed, .step = step}, with a new step for each token");
    }
    // A request keeps its seed, so seeds by row do not move on. One seed in memory may be the caller's counter.
    const bool has_fixed_seeds = noise.seed.is_number() || noise.seed.is_per_row();
    const bool is_frozen = has_fixed_seeds && noise.step.is_number() && !noise.same_on_replay;
    if (is_frozen && place_.is_capturing != nullptr && place_.is_capturing(place_.stream)) {
      refuse(
          "the stream is being captured, and with a plain step every replay would have the same noise; "
          "pass .step = on_device(pointer) and move it on between replays, or set .same_on_replay = true");
    }
  }

  place_facts place_;
  memory_claims claims_;
  int rows_;
  int width_;
  bool has_output_ = false;
};

}  // namespace llmkit::detail
