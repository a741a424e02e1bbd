#include "utilisation.hpp"

#include <algorithm>
#include <cmath>

#include "peaks.hpp"
#include "text.hpp"

namespace llmkit_view {
namespace {

using device_list = std::vector<std::optional<std::size_t>>;

/// Null if the frame has no single device, or if nothing is known of its peaks.
const device* device_with_peaks(const profile& source, std::optional<std::size_t> index) {
  return index && peak_bandwidth(source.devices[*index]) ? &source.devices[*index] : nullptr;
}

numbers seconds_for_bytes(const profile& source, const device_list& devices) {
  numbers seconds = own_numbers(source, find_metric(source, "bytes"), 0);
  for (std::size_t i = 0; i < seconds.size(); ++i) {
    if (seconds[i] == 0) continue;
    const auto index = devices[i];
    const auto peak = index ? peak_bandwidth(source.devices[*index]) : std::nullopt;
    seconds[i] /= peak.value_or(no_number);
  }
  return seconds;
}

numbers seconds_for_flops(const profile& source, const device_list& devices, notes& caveats) {
  if (std::ranges::any_of(own_numbers(source, find_metric(source, "flops"), 0), [](double n) { return n != 0; })) {
    caveats.insert("util leaves out flops of no stated width; declare them as flops8, flops16, flops32 or flops64");
  }
  numbers seconds(source.frames.size());
  for (const int width : flop_widths) {
    const numbers flops = own_numbers(source, find_metric(source, text_of("flops", width)), 0);
    for (std::size_t i = 0; i < flops.size(); ++i) {
      if (flops[i] == 0) continue;
      const device* which = device_with_peaks(source, devices[i]);
      if (which == nullptr) {
        seconds[i] = no_number;
      } else if (const auto peak = peak_flops(*which, width)) {
        seconds[i] += flops[i] / *peak;
        if (borrows_peak_flops(*which)) {
          caveats.insert(text_of("the peak flops of ", title_of(*which), " are those of a card with ",
                                 architecture_of(*which).multiprocessors, " multiprocessors, and it has ",
                                 which->multiprocessors, ", so util is not its own"));
        }
      } else {
        caveats.insert(
            text_of("the peak flops of ", title_of(*which), " are unknown, so util is its use of bandwidth alone"));
      }
    }
  }
  return seconds;
}

}  // namespace

device_list devices_of_frames(const profile& source) {
  const std::size_t count = source.frames.size();
  device_list below(count);
  std::vector<bool> mixed(count);
  for (std::size_t i = count; i-- > 0;) {
    const auto join = [&](std::size_t into, std::optional<std::size_t> other) {
      if (below[into] && other && below[into] != other) mixed[into] = true;
      if (other) below[into] = other;
    };
    join(i, source.frames[i].runs_on);
    join(source.frames[i].parent, below[i]);
    if (mixed[i]) mixed[source.frames[i].parent] = true;
  }
  if (!below[0] && source.devices.size() == 1) below[0] = 0;

  device_list devices(count);
  for (std::size_t i = 0; i < count; ++i) {
    const frame& here = source.frames[i];
    if (here.runs_on) {
      devices[i] = here.runs_on;
    } else if (!mixed[i]) {
      devices[i] = below[i] ? below[i] : devices[here.parent];
    }
  }
  return devices;
}

numbers utilisation(const profile& source, const numbers& nanoseconds, notes& caveats) {
  const device_list devices = devices_of_frames(source);
  const numbers own_memory = seconds_for_bytes(source, devices);
  const numbers own_arithmetic = seconds_for_flops(source, devices, caveats);
  const numbers memory = with_descendants(source, own_memory);
  const numbers arithmetic = with_descendants(source, own_arithmetic);

  numbers shares(source.frames.size(), no_number);
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const auto index = devices[i];
    if (index && !peak_bandwidth(source.devices[*index])) {
      caveats.insert(text_of("the peaks of ", title_of(source.devices[*index]), " are unknown, so util is too"));
      continue;
    }
    if (!index && std::isnan(own_memory[i] + own_arithmetic[i])) {
      caveats.insert("some work belongs to no single device, so util is unknown in and above its frames");
    }
    if (std::isnan(memory[i] + arithmetic[i])) continue;
    shares[i] = ratio(std::max(memory[i], arithmetic[i]) * 1e9, nanoseconds[i]);
  }
  return shares;
}

}  // namespace llmkit_view
