// The pieces around a decode loop: growing and finishing sequences, stop strings, drafts, pad masks and perplexity.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/decode/advance.hpp>
#include <llmkit/decode/fill_counts.hpp>
#include <llmkit/decode/overlap_length.hpp>
#include <llmkit/decode/pad_mask.hpp>
#include <llmkit/decode/perplexity.hpp>
#include <llmkit/decode/stop_matcher.hpp>
#include <llmkit/decode/verify_drafts.hpp>
#include <llmkit/sampling.hpp>
LLMKIT_DETAIL_END_INCLUDES
