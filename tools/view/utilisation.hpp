// How near each frame comes to its device's limits.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "profile.hpp"
#include "stored.hpp"

namespace llmkit_view {

/// What the user should know of the figures, each once.
using notes = std::set<std::string>;

/// A frame's own device, else the one that all below it share, else the one of the frames around it.
std::vector<std::optional<std::size_t>> devices_of_frames(const profile& source);

/// The least time that the work in and below each frame could take, over the time that it took.
numbers utilisation(const profile& source, const numbers& nanoseconds, notes& caveats);

}  // namespace llmkit_view
