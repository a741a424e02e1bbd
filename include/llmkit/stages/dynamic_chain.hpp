// A chain of built-in stages that is put together at run time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/stages/built_in.hpp>
#include <new>
#include <type_traits>

namespace llmkit {
namespace detail {

/// Room for any one of some stages. A `variant` of so many types would add seconds to every build.
template <class Stages>
struct stage_cell;

template <class... Stages>
struct stage_cell<type_set<Stages...>> {
  alignas(Stages...) std::byte bytes[std::max({sizeof(Stages)...})] = {};

  // Plain branches inline on the device, where a table of functions would not.
  template <class Visitor>
  LLMKIT_DETAIL_INLINE void visit(int kind, Visitor& visitor) const {
    (void)((kind == type_set<Stages...>::template index_of<Stages> && (visitor(as<Stages>()), true)) || ...);
  }

  template <class Visitor>
  void visit_on_host(int kind, Visitor& visitor) const {
    (void)((kind == type_set<Stages...>::template index_of<Stages> && (visitor(as<Stages>()), true)) || ...);
  }

  template <class Stage>
  [[nodiscard]] LLMKIT_DETAIL_INLINE const Stage& as() const {
    return *reinterpret_cast<const Stage*>(bytes);
  }
};

}  // namespace detail

/// Holds up to `max_stages` built-in stages in any order, and gives the results of the same static chain. One kernel
/// serves every such chain. To add a stage of your own, join the two: `mine | dynamic`.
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
    const int total = size_ + traits::size(stages, detail::no_row);
    if (total > max_stages) {
      detail::refuse("dynamic_chain would have ", total, " stages; it must have at most ", max_stages);
    }
    traits::for_each(stages, [this]<class Stage>(const Stage& stage) {
      static_assert(detail::built_in_stages::contains<Stage>,
                    "a dynamic_chain holds built-in stages only; join your own to it with `|`");
      kinds_[size_] = detail::built_in_stages::index_of<Stage>;
      ::new (static_cast<void*>(cells_[size_++].bytes)) Stage(stage);
    });
    return *this;
  }

  /// The number of stages.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size() const { return size_; }

 private:
  friend struct detail::link_traits<dynamic_chain>;

  int size_ = 0;
  std::uint8_t kinds_[max_stages] = {};
  detail::stage_cell<detail::built_in_stages> cells_[max_stages];
};

namespace detail {

template <>
inline constexpr bool is_chain<dynamic_chain> = true;

template <>
struct link_traits<dynamic_chain> {
  using stages = built_in_stages;

  LLMKIT_HOST_DEVICE static constexpr int size(const dynamic_chain& chain, int /*row*/) { return chain.size(); }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const dynamic_chain& chain, int /*row*/, int position, Visitor&& visitor) {
    chain.cells_[position].visit(chain.kinds_[position], visitor);
  }

  template <class Visitor>
  static void for_each(const dynamic_chain& chain, Visitor&& visitor) {
    for (int i = 0; i < chain.size_; ++i) chain.cells_[i].visit_on_host(chain.kinds_[i], visitor);
  }
};

}  // namespace detail
}  // namespace llmkit
