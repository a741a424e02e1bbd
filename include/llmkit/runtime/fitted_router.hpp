// Fits a router that was put together at run time to one of the outlines that published routers have. An outline is
// straight code, which takes half as long as a loop over stages.
#pragma once

#include <llmkit/core/optional_link.hpp>
#include <llmkit/core/stage_array.hpp>
#include <llmkit/stages/built_in.hpp>
#include <type_traits>

namespace llmkit::detail {

using router_array = stage_array<routing_stages>;

// There are several, since each jump over a missing stage costs a miss in the instruction cache.
using normalize_and_scale = static_chain<optional_link<normalize_stage>, optional_link<scale_stage>>;
using router_outlines = type_set<
    static_chain<sigmoid_stage, choice_start, bias_stage, optional_link<top_groups_stage>, top_k_stage, choice_end,
                 normalize_and_scale>,
    static_chain<top_k_stage, optional_link<softmax_stage>, optional_link<sigmoid_stage>, normalize_and_scale>,
    static_chain<softmax_stage, optional_link<top_groups_stage>, top_k_stage, normalize_and_scale>,
    static_chain<sqrt_softplus_stage, choice_start, optional_link<pick_stage>, optional_link<bias_stage>, top_k_stage,
                 choice_end, normalize_and_scale>,
    static_chain<softmax_stage, choice_start, bias_stage, top_k_stage, choice_end,
                 optional_link<clamped_normalize_stage>, optional_link<scale_stage>>,
    static_chain<optional_link<scale_stage>, optional_link<softcap_stage>, sigmoid_stage, choice_start, bias_stage,
                 top_k_stage, choice_end, normalize_and_scale, optional_link<scale_each_stage>>,
    static_chain<choice_start, optional_link<bias_stage>, top_k_stage, choice_end, optional_link<softmax_stage>,
                 optional_link<sigmoid_stage>, optional_link<normalize_stage>, optional_link<scale_each_stage>>,
    static_chain<sparse_mixer_stage, top_k_stage>>;

/// Fills the links of an outline with a chain's stages, in order.
class outline_filler {
 public:
  explicit outline_filler(const router_array& stages) : stages_(stages) {}

  /// Whether every stage has found a link, and every link that needs one a stage.
  [[nodiscard]] bool has_fitted() const { return position_ == stages_.size() && !has_missed_; }

  template <class... Links>
  static_chain<Links...> fill(std::type_identity<static_chain<Links...>> /*outline*/) {
    return static_chain<Links...>{fill(std::type_identity<Links>{})...};
  }

  template <class Stage>
  optional_link<Stage> fill(std::type_identity<optional_link<Stage>> /*link*/) {
    if (position_ == stages_.size() || !stages_.holds<Stage>(position_)) return {};
    return {stages_.get<Stage>(position_++), true};
  }

  template <class Stage>
  Stage fill(std::type_identity<Stage> /*link*/) {
    const optional_link<Stage> link = fill(std::type_identity<optional_link<Stage>>{});
    has_missed_ = has_missed_ || !link.is_present;
    return link.stage;
  }

 private:
  const router_array& stages_;
  int position_ = 0;
  bool has_missed_ = false;
};

/// A chain of `routing_stages`.
struct fitted_router {
  explicit fitted_router(const router_array& all) : stages(all) { fit(router_outlines{}); }

  stage_array<router_outlines, 1> outline;  ///< The same chain, or empty if it fits none.
  router_array stages;

 private:
  template <class... Outlines>
  void fit(type_set<Outlines...> /*outlines*/) {
    const auto fits = [&](auto type) {
      outline_filler filler(stages);
      const auto filled = filler.fill(type);
      if (filler.has_fitted()) outline.push_back(filled);
      return filler.has_fitted();
    };
    (void)(fits(std::type_identity<Outlines>{}) || ...);
  }
};

template <>
inline constexpr bool is_chain<fitted_router> = true;

template <>
struct link_traits<fitted_router> {
  using stages = routing_stages;

  LLMKIT_HOST_DEVICE static int size(const fitted_router& chain, int /*row*/) { return chain.stages.size(); }

  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const fitted_router& chain, int row, int position, Visitor&& visitor) {
    link_traits<router_array>::visit(chain.stages, row, position, visitor);
  }
};

}  // namespace llmkit::detail
