// Sampling from hidden states, without reading all of the LM head.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/head/lm_head.hpp>
#include <llmkit/sampling.hpp>
LLMKIT_DETAIL_END_INCLUDES
