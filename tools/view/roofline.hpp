// Places the frames that declare work under their devices' limits.
#pragma once

#include <cstddef>
#include <vector>

#include "plot.hpp"
#include "profile.hpp"
#include "table.hpp"

namespace llmkit_view {

/// A plot keeps the frames that take the longest, and says so in its title.
inline constexpr std::size_t max_plotted_frames = 2000;

/// For each device, the roofline of the rows with both flops and bytes. Samplers and routers only move bytes, and have
/// no place on that, so a second plot sets each row's bandwidth against its size.
std::vector<plot> rooflines(const table& shown, const profile& source);

}  // namespace llmkit_view
