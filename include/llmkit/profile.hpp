// Times nested scopes, and saves them for llmkit-view and Triton's Proton. It needs nothing beyond the CUDA Toolkit.
#pragma once

#include <llmkit/core/quiet_includes.hpp>

LLMKIT_DETAIL_BEGIN_INCLUDES
#include <llmkit/io/file_error.hpp>
#include <llmkit/profile/profiler.hpp>
#include <llmkit/profile/scope_work.hpp>
#include <llmkit/runtime/scratch_layouts.hpp>  // for `gpu::reserve`
LLMKIT_DETAIL_END_INCLUDES
