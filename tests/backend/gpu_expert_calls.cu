#include "backend/run_expert_call.hpp"

template void llmkit_test::run_expert_call(lk::gpu& on, const expert_call& call);
