// All of llmkit but the optional head.hpp, sharded.hpp, nccl.hpp, io.hpp and profile.hpp.
#pragma once

#include <llmkit/decode.hpp>
#include <llmkit/routing.hpp>
#include <llmkit/sampling.hpp>
#include <llmkit/sparse.hpp>
#include <llmkit/text.hpp>
