// Sampling from a vocabulary that is split over the GPUs of an NCCL communicator.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/sharded.hpp>
#include <llmkit/sharded/nccl_exchange.hpp>
LLMKIT_DETAIL_END_INCLUDES
