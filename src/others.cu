// The kernels of llmkit::compiled that take no chain.
#include <cstdint>
#include <llmkit/llmkit.hpp>

namespace llmkit::detail {

template <class Work>
void run_compiled(gpu& on, const block_grid& grid, const Work& work) {
  launcher<gpu>::blocks(on, grid, work);
}

#define LLMKIT_WORK(...) template void run_compiled(gpu&, const block_grid&, const __VA_ARGS__&)

#define LLMKIT_GROUPING(Id)           \
  LLMKIT_WORK(count_work<Id, false>); \
  LLMKIT_WORK(count_work<Id, true>);  \
  LLMKIT_WORK(place_work<Id, false>); \
  LLMKIT_WORK(place_work<Id, true>)

#define LLMKIT_GATHER(Bits)                         \
  LLMKIT_WORK(packet_work<gather_packet<Bits, 1>>); \
  LLMKIT_WORK(packet_work<gather_packet<Bits, vector_bytes / sizeof(Bits)>>)

#define LLMKIT_COMBINE(In, Out)                         \
  LLMKIT_WORK(packet_work<combine_packet<In, Out, 1>>); \
  LLMKIT_WORK(packet_work<combine_packet<In, Out, vector_bytes / sizeof(In)>>)

#define LLMKIT_SCORES(T)      \
  LLMKIT_WORK(pool_work<T>);  \
  LLMKIT_WORK(union_work<T>); \
  LLMKIT_COMBINE(T, float);   \
  LLMKIT_COMBINE(T, __half);  \
  LLMKIT_COMBINE(T, __nv_bfloat16)

LLMKIT_WORK(advance_work);
LLMKIT_WORK(walk_verdicts_work);
LLMKIT_WORK(copy_paths_work);
LLMKIT_WORK(invert_map_work);
LLMKIT_WORK(fill_counts_work);
LLMKIT_WORK(pad_mask_work);
LLMKIT_WORK(loss_sum_work);
LLMKIT_WORK(bias_work);
LLMKIT_WORK(conversion_work);
LLMKIT_WORK(ranked_selection<subset_source>);
LLMKIT_WORK(counted_selection<subset_source>);
LLMKIT_GROUPING(std::int32_t);
LLMKIT_GROUPING(std::int64_t);
LLMKIT_GATHER(std::uint8_t);
LLMKIT_GATHER(std::uint16_t);
LLMKIT_GATHER(std::uint32_t);
LLMKIT_GATHER(std::uint64_t);
LLMKIT_SCORES(float);
LLMKIT_SCORES(__half);
LLMKIT_SCORES(__nv_bfloat16);

}  // namespace llmkit::detail
