#include <llmkit/runtime/gpu.hpp>

#include "backend/run_decode_call.hpp"

template void llmkit_test::run_decode_call(lk::gpu& on, const decode_call& call);
