// Turns a chain into the form that a kernel takes, so that few kernels serve many chains.
#pragma once

#include <concepts>
#include <llmkit/stages/row_chains.hpp>

namespace llmkit::detail {

/// Built-in stages with at most one `row_chains` among them. `llmkit::compiled` has its kernels for this type.
struct spliced_chain {
  template <class Chain>
  explicit spliced_chain(const Chain& chain) {
    link_traits<Chain>::for_each(chain, [this]<class Link>(const Link& link) {
      if constexpr (std::same_as<Link, row_chains>) {
        of_row = link;
        of_row_at = stages.size();
      } else {
        stages.push_back(link);
      }
    });
  }

  int of_row_at = -1;  ///< The stages before `of_row`, or -1 without one.
  row_chains of_row{{}, 0};
  stage_array<built_in_stages> stages;
};

template <>
inline constexpr bool is_chain<spliced_chain> = true;

template <>
struct link_traits<spliced_chain> {
  using stages = built_in_stages;
  using of_array = link_traits<stage_array<stages>>;

  LLMKIT_HOST_DEVICE static int size(const spliced_chain& chain, int row) {
    return chain.stages.size() + own_size(chain, row);
  }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const spliced_chain& chain, int row, int position, Visitor&& visitor) {
    const int own = own_size(chain, row);
    const int offset = position - chain.of_row_at;
    if (offset >= 0 && offset < own) return link_traits<row_chains>::visit(chain.of_row, row, offset, visitor);
    of_array::visit(chain.stages, row, offset < 0 ? position : position - own, visitor);
  }

  /// `of_row` comes last, wherever it stands.
  template <class Visitor>
  static void for_each(const spliced_chain& chain, Visitor&& visitor) {
    of_array::for_each(chain.stages, visitor);
    if (chain.of_row_at >= 0) visitor(chain.of_row);
  }

 private:
  LLMKIT_HOST_DEVICE static int own_size(const spliced_chain& chain, int row) {
    return chain.of_row_at < 0 ? 0 : link_traits<row_chains>::size(chain.of_row, row);
  }
};

/// Whether a chain's stages are chosen at run time from all built-in ones.
template <class Chain>
concept is_dynamic = std::same_as<Chain, dynamic_chain> || std::same_as<Chain, spliced_chain>;

/// The links whose stages only the device can see.
template <class Link>
inline constexpr int hidden_links = std::same_as<Link, row_chains> || std::same_as<Link, spliced_chain> ? 1 : 0;

template <class... Links>
inline constexpr int hidden_links<static_chain<Links...>> = (0 + ... + hidden_links<Links>);

template <class Link>
inline constexpr int most_stages = is_chain<Link> ? max_stages : 1;

template <class... Links>
inline constexpr int most_stages<static_chain<Links...>> = (0 + ... + most_stages<Links>);

template <class Stages, class BuiltIn = built_in_stages>
struct stage_set;

template <class... Stages, class... BuiltIn>
struct stage_set<type_set<Stages...>, type_set<BuiltIn...>> {
  /// The built-in types in their fixed order, and then the user's.
  using sorted = union_of<set_if<type_set<Stages...>::template contains<BuiltIn>, BuiltIn>..., type_set<Stages...>>;

  static constexpr bool is_built_in = (built_in_stages::contains<Stages> && ...);

  /// Every cell of an array is as large as its largest stage, and a kernel's arguments are limited.
  static constexpr bool fits_array = sizeof...(Stages) > 0 && ((sizeof(Stages) <= 256) && ...);
};

template <class Chain>
using stage_set_of = stage_set<typename link_traits<Chain>::stages>;

/// Calls `use` with the chain's stages in an array that knows only those of `Stages`; or returns false, if it has
/// others.
template <class Stages, int Capacity = max_stages, class Chain, class Use>
bool use_as(const Chain& chain, Use use) {
  stage_array<Stages, Capacity> array;
  if (!array.append_all(chain)) return false;
  use(array);
  return true;
}

/// Calls `use` with the chain in a type that depends on its set of stage types, and not on their order or nesting.
/// Short chains have a type of their own, since a launch takes longer with more arguments.
template <class Chain, class Use>
void use_by_stage_set(const Chain& chain, Use use) {
  if constexpr (hidden_links<Chain> == 0 && stage_set_of<Chain>::fits_array) {
    constexpr int capacity = most_stages<Chain> <= 8 ? 8 : (most_stages<Chain> <= 16 ? 16 : max_stages);
    use_as<typename stage_set_of<Chain>::sorted, capacity>(chain, use);
  } else {
    use(chain);
  }
}

}  // namespace llmkit::detail
