// Routers: chains of stages that choose experts, and the steps from there to a layer's output.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/ops/apply.hpp>
#include <llmkit/ops/group_by_expert.hpp>
#include <llmkit/ops/move_rows.hpp>
#include <llmkit/ops/route.hpp>
#include <llmkit/ops/route_in_kernel.hpp>
#include <llmkit/ops/update_bias.hpp>
#include <llmkit/ops/validate.hpp>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <llmkit/stages/built_in.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <llmkit/stages/routers.hpp>
#include <llmkit/stages/row_chains.hpp>
#include <llmkit/version.hpp>
LLMKIT_DETAIL_END_INCLUDES
