// Stages with random arguments.
#pragma once

#include <vector>

#include "support/chooser.hpp"
#include "support/stages.hpp"

namespace llmkit_test {

/// Temperature, top-k, top-p or min-p.
stage random_core_stage(chooser& any);

stage random_routing_stage(chooser& any);

stage random_built_in_stage(chooser& any);

/// Puts a `choose_by` around some of the stages of a chain that has none.
void choose_by_some(std::vector<stage>& chain, dice& random);

/// A few, in an order that a mixed chain can hold.
std::vector<stage> random_users_stages(chooser& any);

}  // namespace llmkit_test
