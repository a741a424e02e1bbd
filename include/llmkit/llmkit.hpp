// All of llmkit.
#pragma once

#include <llmkit/routing.hpp>
#include <llmkit/sampling.hpp>
#include <llmkit/sparse.hpp>
#include <llmkit/text.hpp>
