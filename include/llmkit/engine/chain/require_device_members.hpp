// Makes a forgotten LLMKIT_HOST_DEVICE a compile error.
#pragma once

#include <llmkit/core/chain.hpp>

#if defined(__CUDACC__)

namespace llmkit::detail {

/// Never runs. nvcc lets a `__host__ __device__` function call a host one, and then drops the kernel's body without an
/// error. From a `__device__` function the same call does not compile.
template <class Stage>
__device__ void stage_members_need_LLMKIT_HOST_DEVICE([[maybe_unused]] const Stage& stage) {
  if constexpr (touches<Stage>) {
    const auto source = stage.touches(0);
    (void)source[source.size()];
    if constexpr (comparable<decltype(source)>) (void)(source == stage.touches(1));
  }
  if constexpr (binds_coin<Stage>) {
    stage_members_need_LLMKIT_HOST_DEVICE(stage.bind(0, 0.0f));
  } else if constexpr (binds<Stage>) {
    stage_members_need_LLMKIT_HOST_DEVICE(stage.bind(0));
  }
  if constexpr (adapts<Stage>) stage_members_need_LLMKIT_HOST_DEVICE(stage.adapt(row_stats{}));
  if constexpr (map<Stage>) (void)stage(0.0f, coord{});
  if constexpr (touch_map<Stage>) (void)stage(0.0f, coord{}, tally{});
  if constexpr (rule<Stage> || filter_rule<Stage> || group_rule<Stage>) (void)stage.cut(row_stats{});
  if constexpr (masks<Stage>) (void)stage.mask(0);
  if constexpr (spares<Stage>) (void)stage.spares(coord{});
  if constexpr (updates_state<Stage>) stage.after_draw(coord{}, 0.0f);
  if constexpr (may_only_lower<Stage>) (void)stage.only_lowers();
  if constexpr (may_be_off<Stage>) (void)stage.off(0);
}

template <class Chain>
__device__ void require_device_members(const Chain& chain) {
  if (false) {  // NOLINT(readability-simplify-boolean-expr): compiled for its diagnostics alone
    link_traits<Chain>::visit(chain, 0, 0, [](const auto& stage) { stage_members_need_LLMKIT_HOST_DEVICE(stage); });
  }
}

}  // namespace llmkit::detail

#endif
