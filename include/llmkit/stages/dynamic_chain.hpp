// A chain of built-in stages that is put together at run time.
#pragma once

#include <llmkit/core/chain.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/stage_array.hpp>
#include <llmkit/stages/built_in.hpp>

namespace llmkit {

/// Holds up to `max_stages` built-in stages in any order, and gives the results of the same static chain. To add a
/// stage of your own, join the two: `mine | dynamic`.
///
/// It is trivially copyable, and zeroed bytes are an empty chain.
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
    const int total = size() + traits::size(stages, detail::no_row);
    if (total > max_stages) {
      detail::refuse("dynamic_chain would have ", total, " stages; it must have at most ", max_stages);
    }
    traits::for_each(stages, [this]<class Stage>(const Stage& stage) {
      static_assert(detail::built_in_stages::contains<Stage>,
                    "a dynamic_chain holds built-in stages only; join your own to it with `|`");
      stages_.push_back(stage);
    });
    return *this;
  }

  /// The number of stages.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size() const { return stages_.size(); }

 private:
  friend struct detail::link_traits<dynamic_chain>;

  detail::stage_array<detail::built_in_stages> stages_;
};

namespace detail {

template <>
inline constexpr bool is_chain<dynamic_chain> = true;

template <>
struct link_traits<dynamic_chain> {
  using stages = built_in_stages;
  using of_array = link_traits<stage_array<stages>>;

  LLMKIT_HOST_DEVICE static constexpr int size(const dynamic_chain& chain, int /*row*/) { return chain.size(); }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const dynamic_chain& chain, int row, int position, Visitor&& visitor) {
    of_array::visit(chain.stages_, row, position, visitor);
  }

  template <class Visitor>
  static void for_each(const dynamic_chain& chain, Visitor&& visitor) {
    of_array::for_each(chain.stages_, visitor);
  }
};

}  // namespace detail
}  // namespace llmkit
