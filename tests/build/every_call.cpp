// Instantiates every operation, so that a compiler can warn of what it finds in them. As CUDA, it does so for `gpu`.
#include <llmkit/io.hpp>
#include <llmkit/llmkit.hpp>
#include <llmkit/profile.hpp>

#include "backend/compile_call.hpp"
#include "backend/run_decode_call.hpp"
#include "backend/run_expert_call.hpp"
#include "backend/run_index_call.hpp"

namespace llmkit_test {

#if defined(__CUDACC__)
using place = lk::gpu;
#else
using place = lk::cpu;
#endif

template void run_expert_call(place& on, const expert_call& call);
template void run_index_call(place& on, const index_call& call);
template void run_decode_call(place& on, const decode_call& call);

namespace calls {
const compiled<place, dynamic_chain, bf16, sample> any_stage;
const compiled<place, classic_chain, f16, apply, score_tokens, score_lists, select_unpooled, unpadded<perplexity>>
    core_stages;
const compiled<place, draft_chain, f32, unpadded<verify>> drafts;
const compiled<place, router_chain, f32, route_among<256>> router;
}  // namespace calls

void select_by_counting(place& on, const lk::row_span<const float>& scores, const lk::index_outputs& out) {
  lk::select(on, lk::top_k(1), scores, out);
}

}  // namespace llmkit_test
