// Samplers: chains of stages that choose a token.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/ops/apply.hpp>
#include <llmkit/ops/in_kernel.hpp>
#include <llmkit/ops/sample.hpp>
#include <llmkit/ops/score_tokens.hpp>
#include <llmkit/ops/validate.hpp>
#include <llmkit/runtime/cpu.hpp>
#include <llmkit/runtime/gpu.hpp>
#include <llmkit/stages/built_in.hpp>
#include <llmkit/stages/dynamic_chain.hpp>
#include <llmkit/stages/row_chains.hpp>
#include <llmkit/version.hpp>
LLMKIT_DETAIL_END_INCLUDES
