// Balances the experts' load without a loss, as DeepSeek-V3 does.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <llmkit/kernels/update_bias.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_job.hpp>

namespace llmkit {
/// Adds `rate` to the bias of each expert whose count is below the mean, and takes it from each above.
///
/// `counts` is a span or container of 32-bit or 64-bit integers, from `group_by_expert` or summed over steps or GPUs.
/// `rate` is a number or `on_device`.
template <detail::place On, detail::sized_array_like Counts, detail::array_like Bias>
  requires detail::wide_integer<detail::element_of<Counts>> && std::same_as<detail::element_of<Bias>, float>
void update_bias(On&& on, Counts&& counts, const param<float>& rate, Bias&& bias) {
  const detail::input_array loads(detail::as_array(counts));
  const detail::output_array<float> biases(bias);
  const int experts = loads.size();
  if (experts < 1 || experts > max_width) detail::refuse("counts has size ", experts, "; it must be 1 to ", max_width);
  if (rate.is_per_row()) detail::refuse("update_bias: rate is per_row; it must be one value");
  detail::call_checker call(on, experts, 0);
  call.reads("counts", loads);
  call.writes("bias", biases);
  if (const std::int64_t size = biases.memory().count; detail::sized_array_like<Bias> && size > experts) {
    detail::refuse("bias has size ", size, ", but counts has ", experts, "; both must be of the same experts");
  }
  call.arguments().require("update_bias: rate", rate, "finite, and 0 or more",
                           [](float value) { return std::isfinite(value) && value >= 0; });

  const int warps = detail::warps_on<On>(detail::bias_work::max_threads);
  detail::run_work(on, detail::block_grid{1, warps},
                   detail::bias_work{id_view(loads), rate, detail::as_array(bias).data});
}

}  // namespace llmkit
