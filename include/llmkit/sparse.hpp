// Sparse indexing: chains of stages that choose neurons, heads or positions, and the tools around their lists.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/ops/apply.hpp>
#include <llmkit/ops/convert_indices.hpp>
#include <llmkit/ops/index_sizes.hpp>
#include <llmkit/ops/measure_activation.hpp>
#include <llmkit/ops/random_subsets.hpp>
#include <llmkit/ops/select.hpp>
#include <llmkit/ops/validate.hpp>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <llmkit/stages/built_in.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <llmkit/stages/row_chains.hpp>
#include <llmkit/version.hpp>
LLMKIT_DETAIL_END_INCLUDES
