// A place in a static chain for a stage that may be missing.
#pragma once

#include <llmkit/core/chain.hpp>

namespace llmkit::detail {

/// Only the narrow engine's fast path runs it, as straight code behind one branch.
template <class Stage>
struct optional_link {
  Stage stage = {};
  bool is_present = false;
};

template <class Stage>
struct link_traits<optional_link<Stage>> {
  using stages = type_set<Stage>;
};

template <class Link>
inline constexpr bool is_optional_link = false;

template <class Stage>
inline constexpr bool is_optional_link<optional_link<Stage>> = true;

}  // namespace llmkit::detail
