// Sampling from a vocabulary that is split over several ranks, with an exchange of the caller's.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/sampling.hpp>
#include <llmkit/sharded/sharded_logits.hpp>
LLMKIT_DETAIL_END_INCLUDES
