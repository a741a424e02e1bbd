#include "backend/dispatch.hpp"

namespace llmkit_test {

std::unique_ptr<backend> make_cpu_backend() { return std::make_unique<host_backend_for<lk::cpu>>(); }

}  // namespace llmkit_test
