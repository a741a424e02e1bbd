// Random calls, in which every choice favours its edges.
#pragma once

#include <optional>

#include "support/dice.hpp"
#include "support/test_case.hpp"

namespace llmkit_test {

/// Mostly narrow, often beside an edge of the engine, and now and then a real vocabulary.
int random_width(dice& random);

/// Rows in any type and layout, and noise in any form, but no chain.
test_case random_batch(dice& random, int width);
test_case random_batch_of(dtype type, dice& random, int width, std::optional<int> count = {});

/// Appends core stages: temperature, top-k, top-p and min-p.
void add_random_stages(test_case& to, int count, dice& random);

/// The static chain of the core stages, with usual values.
classic_chain random_classic_chain(dice& random);

/// A random batch with a chain of core stages.
test_case random_case(dice& random, int width);

/// Gives a batch any built-in stages in any order.
test_case with_every_stage(test_case batch, dice& random);
test_case random_case_with_every_stage(dice& random, int width);

/// A random batch of floats with a chain in which users' stages stand among built-in ones.
test_case random_case_with_users_stages(dice& random, int width);

}  // namespace llmkit_test
