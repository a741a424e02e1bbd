// Configs of every family of routers, and what must hold for them on every backend.
#pragma once

#include <functional>
#include <llmkit/io/model_router.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"

namespace llmkit_test {

/// `more` is further members of the config's object.
lk::router_config router_of(std::string_view type, int experts, int k, const std::string& more = "");

/// With 2 of 64 experts, and the defaults.
lk::router_config usual_router_of(std::string_view type, const std::string& more = "");

/// Each family with its defaults, and the settings that give other stages.
std::vector<lk::router_config> every_router();

/// Random ones.
lk::router_tensors tensors_for(const lk::router_config& config);

/// Makes one in the memory of the backend.
using router_maker = std::function<lk::model_router(const lk::router_config&, const lk::router_tensors&)>;

/// Checks `every_router` against the reference, which gets the stages in the order of the models' own code.
void check_every_router(backend& on, const router_maker& make);

/// Routes a hash layer and image tokens, after the tensors and the object that was moved from are gone.
void check_tensors_of_router(backend& on, const router_maker& make);

}  // namespace llmkit_test
