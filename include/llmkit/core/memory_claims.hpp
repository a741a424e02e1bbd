// Every array of one call: whether it is sound, and whether it collides with another.
#pragma once

#include <cstdint>
#include <llmkit/core/arrays.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/core/region.hpp>
#include <llmkit/core/rows.hpp>
#include <llmkit/core/token_counts.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit::detail {

/// Of two arrays that overlap, the message names the one with the higher access first.
enum class access : std::uint8_t {
  read,
  read_by_chain,
  extended,  ///< A `decode_state`, which the chain that extends it may read.
  written,
};

class memory_claims {
 public:
  /// Says why the place where the call runs cannot use an address, or returns null.
  using reach_test = const char* (*)(const void*);

  struct slotted_state {
    std::string name;
    slot_map slots;
  };

  explicit memory_claims(reach_test why_unreachable) : why_unreachable_(why_unreachable) {}

  /// The call uses the first `needed` rows of `memory`.
  [[gnu::noinline]] void add(std::string_view name, const region& memory, std::int64_t needed, access how) {
    if (needed == 0 || memory.width == 0) return;
    require_sound(name, memory, needed);
    const claim added{std::string(name), memory.first(needed), how};
    for (const claim& earlier : claims_) {
      if (how >= earlier.how) require_apart(added, earlier);
      if (how < earlier.how) require_apart(earlier, added);
    }
    claims_.push_back(added);
  }

  void note_state(std::string_view name, const slot_map& slots) { states_.push_back({std::string(name), slots}); }
  void note_history(const source_access::source& lengths) { history_lengths_.push_back(lengths); }
  void note_counts(const token_counts& seen) { counts_.push_back(seen); }

  /// The states of stages that rows find through slots.
  [[nodiscard]] const std::vector<slotted_state>& states() const { return states_; }

  /// For each history, where its lengths lie.
  [[nodiscard]] const std::vector<source_access::source>& history_lengths() const { return history_lengths_; }

  /// Those that stages read.
  [[nodiscard]] const std::vector<token_counts>& counts() const { return counts_; }

 private:
  struct claim {
    std::string name;
    region memory;
    access how = access::read;
  };

  void require_sound(std::string_view name, const region& memory, std::int64_t needed) const {
    if (memory.data == nullptr) {
      refuse(name, " is null", memory.count == 0 ? " or has size 0" : "", "; it must hold ", needed);
    }
    if (memory.count < needed) refuse(name, " has size ", memory.count, "; it must hold ", needed);
    if (memory.address() % memory.element_bytes != 0) {
      refuse(name, " is not aligned to its ", memory.element_bytes, "-byte elements");
    }
    if (const char* why = why_unreachable_ != nullptr ? why_unreachable_(memory.data) : nullptr) refuse(name, why);
  }

  /// `high` has the higher access, or the same.
  static void require_apart(const claim& high, const claim& low) {
    if (high.how < access::extended || (high.how == access::extended && low.how == access::read_by_chain)) return;
    if (high.memory.overlaps(low.memory)) {
      refuse(high.name, " overlaps ", low.name, ", at an offset of ", high.memory.address() - low.memory.address(),
             " bytes");
    }
  }

  reach_test why_unreachable_;
  std::vector<claim> claims_;
  std::vector<slotted_state> states_;
  std::vector<source_access::source> history_lengths_;
  std::vector<token_counts> counts_;
};

}  // namespace llmkit::detail
