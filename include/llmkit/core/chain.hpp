// Chains whose stages are known at compile time.
#pragma once

#include <cstddef>
#include <llmkit/core/choice.hpp>
#include <llmkit/core/config.hpp>
#include <llmkit/core/diagnose.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/stage.hpp>
#include <llmkit/core/type_set.hpp>
#include <type_traits>
#include <utility>

namespace llmkit {
namespace detail {

/// In place of a row's number, on the host. Stages that only the device can see then do not count.
inline constexpr int no_row = -1;

/// How the library looks into a link of a chain. This is for one stage; each kind of chain specialises it.
template <class Stage>
struct link_traits {
  static_assert(diagnose_stage<Stage>());

  /// The types of stage that the link may hold.
  using stages = type_set<Stage>;

  LLMKIT_HOST_DEVICE static constexpr int size(const Stage& /*stage*/, int /*row*/) { return 1; }

  /// Calls `visitor` with the stage at `position`.
  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const Stage& stage, int /*row*/, int /*position*/, Visitor&& visitor) {
    visitor(stage);
  }

  /// Calls `visitor` with every stage on the host, and with every link whose stages the host cannot see.
  template <class Visitor>
  static void for_each(const Stage& stage, Visitor&& visitor) {
    visitor(stage);
  }
};

template <class T>
inline constexpr bool is_chain = false;

// A tuple that is trivially copyable, and cheap to compile.
template <std::size_t Index, class Link>
struct link_holder {
  Link link;
};

template <class Indices, class... Links>
struct link_pack;

template <std::size_t... Indices, class... Links>
struct link_pack<std::index_sequence<Indices...>, Links...> : link_holder<Indices, Links>... {
  template <class Visitor>
  LLMKIT_DETAIL_INLINE void visit([[maybe_unused]] int row, [[maybe_unused]] int position,
                                  [[maybe_unused]] Visitor&& visitor) const {
    (void)(visit_link(link_holder<Indices, Links>::link, row, position, visitor) || ...);
  }

  template <class Visitor>
  void for_each([[maybe_unused]] Visitor&& visitor) const {
    (link_traits<Links>::for_each(link_holder<Indices, Links>::link, visitor), ...);
  }

  template <class Use>
  LLMKIT_DETAIL_INLINE auto unpack(Use use) const {
    return use(link_holder<Indices, Links>::link...);
  }

  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size([[maybe_unused]] int row) const {
    return (0 + ... + link_traits<Links>::size(link_holder<Indices, Links>::link, row));
  }

  template <class Link, class Visitor>
  LLMKIT_DETAIL_INLINE static bool visit_link(const Link& link, int row, int& position, Visitor& visitor) {
    const int size = link_traits<Link>::size(link, row);
    if (position < size) {
      link_traits<Link>::visit(link, row, position, visitor);
      return true;
    }
    position -= size;
    return false;
  }
};

}  // namespace detail

/// A small, trivially copyable sequence of stages. It points at the caller's arrays and owns nothing.
/// Its template arguments are unspecified: name a chain's type with `auto` or `decltype`.
template <class... Links>
class static_chain {
  static_assert((sizeof(detail::link_traits<Links>) + ... + 1) > 0);  // diagnoses a faulty stage where it is chained

 public:
  LLMKIT_HOST_DEVICE constexpr explicit static_chain(const Links&... links) : links_{{links}...} {}

  /// The number of stages.
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size() const { return links_.size(detail::no_row); }

 private:
  friend struct detail::link_traits<static_chain>;

  detail::link_pack<std::index_sequence_for<Links...>, Links...> links_;
};

namespace detail {

template <class... Links>
inline constexpr bool is_chain<static_chain<Links...>> = true;

template <class T>
inline constexpr bool is_static_chain = false;

template <class... Links>
inline constexpr bool is_static_chain<static_chain<Links...>> = true;

template <class... Links>
struct link_traits<static_chain<Links...>> {
  using chain_type = static_chain<Links...>;

  using stages = union_of<typename link_traits<Links>::stages...>;

  LLMKIT_HOST_DEVICE static constexpr int size(const chain_type& chain, int row) { return chain.links_.size(row); }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const chain_type& chain, int row, int position, Visitor&& visitor) {
    chain.links_.visit(row, position, visitor);
  }

  template <class Visitor>
  static void for_each(const chain_type& chain, Visitor&& visitor) {
    chain.links_.for_each(visitor);
  }

  /// Returns `use(links...)`.
  template <class Use>
  LLMKIT_DETAIL_INLINE static auto unpack(const chain_type& chain, Use use) {
    return chain.links_.unpack(use);
  }
};

template <class Chain>
void check_length(const Chain& chain) {
  const int size = link_traits<Chain>::size(chain, no_row);
  if (size > max_stages) refuse("chain has ", size, " stages; it must have at most ", max_stages);
}

/// Runs the chain's own checks and those of its stages.
template <class Chain>
void check_chain(const Chain& chain, const checker& call) {
  check_length(chain);
  bool is_choosing = false;
  int group_stages = 0;
  link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
    if constexpr (checks<Stage>) stage.check(call);
    if constexpr (group_rule<bound_t<Stage>>) ++group_stages;
    if constexpr (is_choice_edge<Stage>) {
      if (is_choosing && std::same_as<Stage, choice_start>) refuse("choose_by cannot hold another choose_by");
      is_choosing = !is_choosing;
    }
  });
  if (group_stages > max_group_stages) {
    refuse("chain has ", group_stages, " stages that choose groups; it must have at most ", max_group_stages);
  }
}

}  // namespace detail

/// The stages and chains given, in order. `chain()` leaves a row as it is.
template <class... Links>
LLMKIT_HOST_DEVICE constexpr static_chain<Links...> chain(const Links&... links) {
  return static_chain<Links...>(links...);
}

/// `first`, then `second`. One of them must be a built-in stage or a chain; join two of your own with `chain(a, b)`.
template <class First, class Second>
  requires detail::is_chain<First> || detail::is_chain<Second>
LLMKIT_HOST_DEVICE constexpr static_chain<First, Second> operator|(const First& first, const Second& second) {
  return llmkit::chain(first, second);
}

}  // namespace llmkit
