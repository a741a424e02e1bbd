// This file stands in for NCCL's library, so it needs no GPU.
#include <doctest/doctest.h>

#include <llmkit/nccl.hpp>

#include "support/refusal.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
ncclResult_t ncclCommUserRank(ncclComm_t /*comm*/, int* /*rank*/) { return ncclSuccess; }
ncclResult_t ncclCommCount(ncclComm_t /*comm*/, int* /*count*/) { return ncclInvalidArgument; }
ncclResult_t ncclCommCuDevice(ncclComm_t /*comm*/, int* /*device*/) { return ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t /*result*/) { return "invalid argument"; }
const char* ncclGetLastError(ncclComm_t /*comm*/) { return "corrupted comm object"; }
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

TEST_CASE("a failed call throws with NCCL's text") {
  int any = 0;
  CHECK_THROWS_WITH_AS(llmkit::nccl_ranks{reinterpret_cast<ncclComm_t>(&any)},
                       "llmkit: ncclCommCount failed: invalid argument: corrupted comm object", llmkit::nccl_error);
  CHECK_REFUSED("the NCCL communicator is null", llmkit::nccl_ranks{nullptr});
}
