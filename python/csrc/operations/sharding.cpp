// Making a shard, and its exchanges.
#include "functions.hpp"
#include "sources/shard.hpp"

namespace llmkit_torch {

void process_group::exchange(const char* method, int gpu, const lk::parcels<const std::byte>& sent,
                             const lk::parcels<std::byte>& received) const {
  const held_gil held;
  const device where = gpu == lk::detail::host_device ? device{} : device{device::cuda, gpu};
  const reference from = tuple_of(tensor_viewing(sent.bytes, where), sent.sizes);
  const reference to = tuple_of(tensor_viewing(received.bytes, where), received.sizes);
  invoke(attribute(static_cast<PyObject*>(collectives_), method).get(), from.get(), to.get());
}

reference make_shard(call& own) {
  const auto [collectives, rank, size, first, vocab, most_count] =
      own.reads("collectives", "rank", "size", "first", "vocab", "most_count");
  return capsule_with(shard{lk::rank_group(process_group(collectives.object, rank.within(), size.within())),
                            {.first = first.integer(), .vocab = vocab.integer(), .most_count = most_count.within()}});
}

}  // namespace llmkit_torch
