// A chain of built-in stages that is put together at run time.
#pragma once

#include <cuda/std/array>
#include <cuda/std/variant>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/stages/temperature.hpp>
#include <llmkit/stages/truncation.hpp>
#include <type_traits>

namespace llmkit {
namespace detail {

using built_in_stage = cuda::std::variant<temperature_stage, top_k_stage, top_p_stage, min_p_stage>;

template <class Variant>
struct alternatives;

template <class... Stages>
struct alternatives<cuda::std::variant<Stages...>> {
  using set = type_set<Stages...>;

  // Plain branches inline on the device, where a table of functions would not.
  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const cuda::std::variant<Stages...>& held, Visitor& visitor) {
    (void)((cuda::std::holds_alternative<Stages>(held) && (visitor(*cuda::std::get_if<Stages>(&held)), true)) || ...);
  }
};

using built_in_stages = alternatives<built_in_stage>::set;

}  // namespace detail

/// Holds up to `max_stages` built-in stages in any order, and gives the results of the same static chain. One kernel
/// serves every such chain. To add a stage of your own, join the two: `mine | dynamic`.
class dynamic_chain {
 public:
  dynamic_chain() = default;

  template <class... Links>
  dynamic_chain(const static_chain<Links...>& stages) {
    *this |= stages;
  }

  /// Appends a stage or a chain. If the result would be too long it throws `usage_error`, and changes nothing.
  template <class Chain>
  dynamic_chain& operator|=(Chain stages) {  // by value, so that a chain can be appended to itself
    using traits = detail::link_traits<Chain>;
    static_assert(
        std::is_same_v<detail::union_of<detail::built_in_stages, typename traits::stages>, detail::built_in_stages>,
        "a dynamic_chain holds built-in stages only; join your own to it with `|`");
    const int total = size_ + traits::size(stages);
    if (total > max_stages) {
      detail::refuse("dynamic_chain would have ", total, " stages; it must have at most ", max_stages);
    }
    traits::for_each(stages, [this](const auto& stage) { stages_[static_cast<std::size_t>(size_++)] = stage; });
    return *this;
  }

  /// The number of stages.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size() const { return size_; }

 private:
  friend struct detail::link_traits<dynamic_chain>;

  int size_ = 0;
  cuda::std::array<detail::built_in_stage, max_stages> stages_{};
};

namespace detail {

template <>
inline constexpr bool is_chain<dynamic_chain> = true;

template <>
struct link_traits<dynamic_chain> {
  using stages = built_in_stages;

  LLMKIT_HOST_DEVICE static constexpr int size(const dynamic_chain& chain) { return chain.size(); }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const dynamic_chain& chain, int position, Visitor&& visitor) {
    alternatives<built_in_stage>::visit(chain.stages_[static_cast<std::size_t>(position)], visitor);
  }

  template <class Visitor>
  static void for_each(const dynamic_chain& chain, Visitor&& visitor) {
    for (std::size_t i = 0; i < static_cast<std::size_t>(chain.size_); ++i) cuda::std::visit(visitor, chain.stages_[i]);
  }
};

}  // namespace detail
}  // namespace llmkit
