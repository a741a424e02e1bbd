// The text form of chains, such as `top_k(40) | repetition_penalty(1.1, $past)`. Host only.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/text/bindings.hpp>
#include <llmkit/text/parse.hpp>
#include <llmkit/text/parsed_chain.hpp>
#include <llmkit/text/print.hpp>
LLMKIT_DETAIL_END_INCLUDES
