#pragma once

#include <llmkit/head.hpp>
#include <llmkit/sharded.hpp>

#include "all_pages.hpp"

#if __has_include(<nccl.h>)
#include <llmkit/nccl.hpp>
#else
// NCCL is optional, so the page compiles without it too.
struct ncclComm_t {
  int rank() const;
  int size() const;
  void all_gather(auto&&...);
  void all_to_all(auto&&...);
};

namespace llmkit {
using nccl_ranks = rank_group<ncclComm_t>;
}
#endif

namespace manual::several_gpus_page {

extern ncclComm_t communicator;
extern lk::nccl_ranks ranks;
extern int my_first_id, my_width, depth;
extern const __nv_bfloat16 *my_logits, *my_weights, *hidden;
extern const int* ks;
extern float *logprobs, *entropy;
extern cudaGraph_t graph;

}  // namespace manual::several_gpus_page
