// All of llmkit but io.hpp, which needs nlohmann/json.
#pragma once

#include <llmkit/decode.hpp>
#include <llmkit/routing.hpp>
#include <llmkit/sampling.hpp>
#include <llmkit/sparse.hpp>
#include <llmkit/text.hpp>
