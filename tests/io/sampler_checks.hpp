// What a `model_sampler` must do on every backend.
#pragma once

#include <functional>
#include <llmkit/io/model_sampler.hpp>

#include "backend/backend.hpp"

namespace llmkit_test {

/// Makes one in the memory of the backend.
using sampler_maker = std::function<lk::model_sampler(const lk::generation_config&, const lk::history&)>;

/// Runs a sampler that has every kind of list, after its config and the object that it was moved from are gone.
void check_lists_of_sampler(backend& on, const sampler_maker& make);

}  // namespace llmkit_test
