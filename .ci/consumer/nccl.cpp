// Links NCCL through the package. It needs no GPU, since it has no communicator.
#include <llmkit/nccl.hpp>

int main() {
  try {
    const llmkit::nccl_ranks ranks{nullptr};
  } catch (const llmkit::usage_error&) {
    int version = 0;
    return ncclGetVersion(&version) == ncclSuccess ? 0 : 1;
  }
  return 1;
}
