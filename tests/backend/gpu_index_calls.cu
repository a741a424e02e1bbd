#include "backend/run_index_call.hpp"

template void llmkit_test::run_index_call(lk::gpu& on, const index_call& call);
