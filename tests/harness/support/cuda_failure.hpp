// Checks that a call fails in the CUDA runtime, and how.
#pragma once

#include <cuda_runtime_api.h>
#include <doctest/doctest.h>

#include <llmkit/core/errors.hpp>
#include <string>

namespace llmkit_test {

/// `call` throws a `cuda_error` with this code, whose message has the code's name and `doing`.
template <class Call>
void check_cuda_failure(cudaError_t code, const char* doing, Call call) {
  try {
    call();
    FAIL_CHECK("it did not throw");
  } catch (const llmkit::cuda_error& error) {
    const std::string message = error.what();
    CAPTURE(message);
    CHECK(error.code() == code);
    CHECK(message.find(cudaGetErrorName(code)) != std::string::npos);
    CHECK(message.find(doing) != std::string::npos);
  }
}

}  // namespace llmkit_test
