#include "roofline.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <llmkit/profile/scope_work.hpp>
#include <map>
#include <optional>
#include <utility>

#include "peaks.hpp"
#include "stored.hpp"
#include "text.hpp"
#include "utilisation.hpp"

namespace llmkit_view {
namespace {

struct sample {
  const std::string* name;
  const std::string* outer_name;  ///< Null under the root. Many frames have namesakes, such as "batch 64".
  double seconds;
  double bytes;
  double flops;
  double runs;
};

/// By device, from the longest down.
std::map<std::optional<std::size_t>, std::vector<sample>> samples_of(const table& shown, const profile& source) {
  const stored_metric* time = find_metric(source, "time");
  if (time == nullptr) return {};
  const numbers own_bytes = own_numbers(source, find_metric(source, "bytes"), 0);
  numbers own_flops(source.frames.size());
  for (const llmkit::detail::work_field& work : llmkit::detail::work_fields) {
    if (work.name == "bytes") continue;
    const numbers more = own_numbers(source, find_metric(source, work.name), 0);
    std::ranges::transform(own_flops, more, own_flops.begin(), std::plus{});
  }
  const numbers nanoseconds = nanoseconds_of(source, *time);
  const numbers bytes = with_descendants(source, own_bytes);
  const numbers flops = with_descendants(source, own_flops);
  const numbers runs = runs_of(source);
  const auto devices = devices_of_frames(source);

  std::map<std::optional<std::size_t>, std::vector<sample>> samples;
  for (const row& each : shown.rows) {
    if (!each.frame_index) continue;
    const std::size_t i = *each.frame_index;
    if (!(own_bytes[i] > 0 || own_flops[i] > 0) || !(nanoseconds[i] > 0)) continue;
    const std::string* outer_name = each.depth > 1 ? &shown.rows[each.parent].name : nullptr;
    samples[devices[i]].push_back(
        {&each.name, outer_name, nanoseconds[i] * 1e-9, bytes[i], flops[i], runs[i] < 1 ? 1 : runs[i]});
  }
  for (auto& [index, list] : samples) std::ranges::sort(list, std::greater{}, &sample::seconds);
  return samples;
}

void add_point(plot& drawn, const sample& measured, double x, double y, std::string_view x_unit,
               std::string_view y_unit) {
  if (!(x > 0 && y > 0 && std::isfinite(x) && std::isfinite(y))) return;
  const auto with_unit = [](double value, std::string_view unit) {
    const std::string digits = with_prefix(value);
    return text_of(digits, digits.find(' ') == std::string::npos ? " " : "", unit);
  };
  constexpr std::size_t longest_outer_name = 80;  // each of its children repeats it
  const bool with_outer = measured.outer_name != nullptr && measured.outer_name->size() <= longest_outer_name;
  drawn.points.push_back({x, y, with_outer ? text_of(*measured.outer_name, " / ", *measured.name) : *measured.name,
                          text_of(with_unit(y, y_unit), " at ", with_unit(x, x_unit))});
}

plot arithmetic_plot(const std::vector<sample>& samples, const device& which, const std::vector<int>& widths) {
  plot drawn{.title = "Roofline", .x_label = "flops for each byte", .y_label = "flops a second"};
  for (const sample& each : samples) {
    add_point(drawn, each, each.flops / each.bytes, each.flops / each.seconds, "flop/B", "flop/s");
  }
  for (const int width : widths) {
    if (const auto peak = peak_flops(which, width)) {
      drawn.roofs.push_back({*peak, peak_bandwidth(which), text_of(width, " bits: ", with_prefix(*peak), "flop/s")});
    }
  }
  if (drawn.roofs.empty()) drawn.title += " (the peak flops are unknown)";
  if (borrows_peak_flops(which)) drawn.title += " (the peak flops are another card's)";
  return drawn;
}

plot bandwidth_plot(const std::vector<sample>& samples, const device& which) {
  plot drawn{.title = "Bandwidth", .x_label = "bytes a call", .y_label = "bytes a second"};
  for (const sample& each : samples) {
    add_point(drawn, each, each.bytes / each.runs, each.bytes / each.seconds, "B a call", "B/s");
  }
  if (const auto peak = peak_bandwidth(which)) {
    drawn.roofs.push_back({.height = *peak, .label = text_of("peak: ", with_prefix(*peak), "B/s")});
  } else {
    drawn.title += " (the peak is unknown)";
  }
  return drawn;
}

/// Those that the profile uses, or all if it states none.
std::vector<int> widths_in(const profile& source) {
  std::vector<int> widths;
  std::ranges::copy_if(flop_widths, std::back_inserter(widths),
                       [&](int width) { return find_metric(source, text_of("flops", width)) != nullptr; });
  return widths.empty() ? std::vector(flop_widths.begin(), flop_widths.end()) : widths;
}

}  // namespace

std::vector<plot> rooflines(const table& shown, const profile& source) {
  const std::vector<int> widths = widths_in(source);
  std::vector<plot> plots;
  for (const auto& [index, samples] : samples_of(shown, source)) {
    const device which = index ? source.devices[*index] : device{};
    for (plot drawn : {arithmetic_plot(samples, which, widths), bandwidth_plot(samples, which)}) {
      if (drawn.points.empty()) continue;
      drawn.title = text_of(index ? title_of(which) : "No single device", ": ", drawn.title);
      if (drawn.points.size() > max_plotted_frames) {
        drawn.title += text_of(", the ", max_plotted_frames, " longest of ", drawn.points.size(), " frames");
        drawn.points.resize(max_plotted_frames);
      }
      plots.push_back(std::move(drawn));
    }
  }
  return plots;
}

}  // namespace llmkit_view
