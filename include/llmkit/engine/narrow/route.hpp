// Routes one token in one warp.
#pragma once

#include <llmkit/engine/narrow/listing.hpp>
#include <llmkit/engine/narrow/walk.hpp>
#include <type_traits>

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

/// Collective over one warp. Calls `write(column, id, weight)` for each expert, and then `end(status)`.
template <class Warp, class Storage, class Chain, class T, class Write, class End>
LLMKIT_DETAIL_INLINE void route_narrow(const Warp& warp, Storage& shared, const Chain& chain, const rng& noise,
                                       const single_row<T>& logits, int k, Write write, End end) {
  if constexpr (Warp::warp_size > 1) {
    const auto try_fast_path = [&]<bool IsFull>(std::bool_constant<IsFull> /*is_full*/) {
      return route_on_fast_path<IsFull>(warp, shared, chain, noise, logits, k, write, end);
    };
    if constexpr (is_straight<Chain>) {
      if (logits.width == Storage::capacity ? try_fast_path(std::true_type{}) : try_fast_path(std::false_type{}))
        return;
    } else {
      if (try_fast_path(std::false_type{})) return;
    }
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
