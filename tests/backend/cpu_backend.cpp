#include "backend/dispatch.hpp"
#include "backend/run_decode_call.hpp"
#include "backend/run_expert_call.hpp"
#include "backend/run_index_call.hpp"

namespace llmkit_test {

std::unique_ptr<backend> make_cpu_backend() { return std::make_unique<host_backend_for<lk::cpu>>(); }

}  // namespace llmkit_test
