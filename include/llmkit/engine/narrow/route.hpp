// Routes one token in one warp.
#pragma once

#include <llmkit/engine/narrow/listing.hpp>
#include <llmkit/engine/narrow/walk.hpp>

namespace llmkit::detail {

/// Collective over one warp. Routes a token as `route_narrow` does; or returns false, if that takes the full path.
template <bool IsFull, class Warp, class Storage, class Chain, class T, class Write, class End>
LLMKIT_DETAIL_INLINE bool route_on_fast_path(const Warp& warp, Storage& shared, const Chain& chain, const rng& noise,
                                             const single_row<T>& logits, int k, Write& write, End& end) {
  narrow_row<narrow_context<Warp, Storage, true, IsFull>> row({warp, shared, logits.width, logits.index},
                                                              logits.scores);
  bool is_done = false;
  walk_narrow(row, chain, noise, k, [&]<class Left>(Left& left, row_status status) {
    if constexpr (Left::is_list) is_done = list_if_ready(left, k, write);
    if (is_done) end(status);
  });
  return is_done;
}

/// Collective over one warp. `route_on_fast_path` in the form that suits the chain and the row.
template <class Warp, class Storage, class Chain, class T, class Write, class End>
LLMKIT_DETAIL_INLINE bool try_fast_path(const Warp& warp, Storage& shared, const Chain& chain, const rng& noise,
                                        const single_row<T>& logits, int k, Write& write, End& end) {
  // Wider rows are rare, and each further form would take long to compile for them.
  [[maybe_unused]] constexpr bool is_short = Storage::capacity <= 512;
  if constexpr (requires { chain.outline; }) {
    bool is_done = false;
    if (chain.outline.size() == 0) {
      if constexpr (is_short) is_done = route_on_fast_path<false>(warp, shared, chain, noise, logits, k, write, end);
    } else {
      link_traits<decltype(chain.outline)>::visit(chain.outline, 0, 0, [&](const auto& outline) {
        is_done = try_fast_path(warp, shared, outline, noise, logits, k, write, end);
      });
    }
    return is_done;
  } else {
    if constexpr (is_straight<Chain> && is_short) {
      if (logits.width == Storage::capacity && is_quad_aligned(logits.scores)) [[likely]] {
        return route_on_fast_path<true>(warp, shared, chain, noise, logits, k, write, end);
      }
    }
    return route_on_fast_path<false>(warp, shared, chain, noise, logits, k, write, end);
  }
}

/// Collective over one warp. Calls `write(column, id, weight)` for each expert, and then `end(status)`.
template <class Warp, class Storage, class Chain, class T, class Write, class End>
LLMKIT_DETAIL_INLINE void route_narrow(const Warp& warp, Storage& shared, const Chain& chain, const rng& noise,
                                       const single_row<T>& logits, int k, Write write, End end) {
  if constexpr (Warp::warp_size > 1) {
    if (try_fast_path(warp, shared, chain, noise, logits, k, write, end)) return;
    warp.sync();
  }
  LLMKIT_DETAIL_NO_UNROLL
  for (bool has_died = false;; has_died = true) {
    narrow_row<narrow_context<Warp, Storage, false>> row({warp, shared, logits.width, logits.index}, logits.scores);
    row.has_died = has_died;
    bool runs_again = false;
    walk_narrow(row, chain, noise, k, [&](auto& left, row_status status) {
      const bool is_live = list_narrow(left, k, write);
      runs_again = features_of<Chain>::may_give_way && !is_live && !left.is_refused && !has_died;
      if (!is_live) status = status | row_status::dead;
      if (!runs_again) end(left.is_refused ? status | row_status::refused : status);
    });
    if (!runs_again) return;
    warp.sync();
  }
}

}  // namespace llmkit::detail
