// All of llmkit.
#pragma once

#include <llmkit/sampling.hpp>
#include <llmkit/text.hpp>
