// The text form of chains, such as `top_k(40) | repetition_penalty(1.1, $past)`. Host only.
#pragma once

#include <llmkit/text/bindings.hpp>
#include <llmkit/text/parse.hpp>
#include <llmkit/text/print.hpp>
