// Checks `route`'s outputs, and that they agree with its chain.
#pragma once

#include <cmath>
#include <concepts>
#include <llmkit/core/route_outputs.hpp>
#include <llmkit/core/type_set.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/stages/choosing.hpp>
#include <llmkit/stages/gating.hpp>
#include <llmkit/stages/softcap.hpp>
#include <llmkit/stages/temperature.hpp>
#include <llmkit/stages/truncation.hpp>

namespace llmkit::detail {

/// The stages that leave it to `k` which of the experts stay. `top_groups` does so within the groups that it keeps.
using weighing_stages = type_set<sigmoid_stage, softmax_stage, sqrt_softplus_stage, temperature_stage, bias_stage,
                                 scale_stage, scale_each_stage, softcap_stage, normalize_stage, clamped_normalize_stage,
                                 top_groups_stage, choice_start, choice_end>;

/// Whether a `choose_by` holds a bias that no cut follows up. The best `k` weights would stay, as if it were not there.
template <class Chain>
bool has_idle_bias(const Chain& chain) {
  bool is_choosing = false;
  bool has_bias = false;
  bool may_cut = false;
  link_traits<Chain>::for_each(chain, [&]<class Stage>(const Stage& /*stage*/) {
    is_choosing = is_choosing != is_choice_edge<Stage>;
    has_bias = has_bias || (is_choosing && std::same_as<Stage, bias_stage>);
    may_cut = may_cut || !weighing_stages::contains<Stage>;
  });
  return has_bias && !may_cut;
}

/// Refuses a `k`, the outputs' or a `top_k`'s, above the experts that the groups leave; and two that disagree.
template <class Chain>
void check_k(const Chain& chain, int experts, int k, int shared_count) {
  int left = experts;
  int last_top_k = k;
  group_choice limiting;
  const auto require_room = [&](const char* name, int count) {
    if (count <= left) return;
    if (left == experts) refuse(name, " is ", count, ", but there are only ", experts, " experts");
    refuse(name, " is ", count, ", but ", limiting.keep, " of ", limiting.groups, " groups leave only ", left,
           " of the ", experts, " experts");
  };
  link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
    if constexpr (std::same_as<Stage, top_groups_stage>) {
      const int kept = experts / stage.choice.groups * stage.choice.keep;
      if (stage.choice.zero_rejected || kept >= left) return;
      left = kept;
      limiting = stage.choice;
    } else if constexpr (std::same_as<Stage, top_k_stage>) {
      if (!stage.k.is_number() || stage.k[0] <= 0) return;
      last_top_k = stage.k[0];
      require_room("top_k: k", last_top_k);
    }
  });
  require_room("route: k, which the width of ids gives,", k);
  if (k < left && has_idle_bias(chain)) {
    refuse("choose_by has a bias but no cut, so the weights alone would choose; put top_k(", k, ") after the bias");
  }
  if (last_top_k != k) {
    refuse("ids has width ", k + shared_count, "; with top_k(", last_top_k, ") and ", shared_count,
           " shared experts it must have ", last_top_k + shared_count);
  }
}

/// Returns `k`.
inline int check_route_outputs(call_checker& call, const route_outputs& out) {
  if (!out.ids.given()) refuse("route has no ids to write");
  if (out.shared.count < 0 || out.shared.count > max_top) {
    refuse("shared.count is ", out.shared.count, "; it must be 0 to ", max_top);
  }
  if (!std::isfinite(out.shared.weight)) refuse("shared.weight is ", out.shared.weight, "; it must be finite");
  const int k = out.ids.width() - out.shared.count;
  if (k < 1 || k > max_top) {
    refuse("ids has width ", out.ids.width(), "; with ", out.shared.count, " shared experts it must be ",
           out.shared.count + 1, " to ", out.shared.count + max_top);
  }
  if (out.weights.given() && out.weights.width() != out.ids.width()) {
    refuse("weights has width ", out.weights.width(), "; it must have ", out.ids.width(), ", as ids has");
  }
  call.writes("ids", out.ids);
  call.may_write("weights", out.weights);
  call.may_write("status", out.status);

  return k;
}

}  // namespace llmkit::detail
