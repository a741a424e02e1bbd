// A model's folder: its sampler, its router and its tensors. Host only, and the only part that needs nlohmann/json.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/io/checkpoint.hpp>
#include <llmkit/io/data_type.hpp>
#include <llmkit/io/file_error.hpp>
#include <llmkit/io/model_router.hpp>
#include <llmkit/io/model_sampler.hpp>
#include <llmkit/io/read_generation_config.hpp>
#include <llmkit/io/read_router_config.hpp>
LLMKIT_DETAIL_END_INCLUDES
