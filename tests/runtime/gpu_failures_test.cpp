// What scripted/failures_test.cpp scripts, on the real runtime, as far as one process with one GPU can bring it about.
#include <doctest/doctest.h>

#include <future>

#include "gpu/fixtures.hpp"
#include "support/cuda_failure.hpp"
#include "support/memory_use.hpp"

namespace llmkit_test {

TEST_CASE("more scratch than any GPU has is a clear error, and the gpu goes on working") {
  gpu_backend on;
  const test_case call = flat_batch(2, splittable_width);
  stored_case stored(on, call);
  const draws expected = stored.sample();

  CHECK(leak_of(on, [&] {
          check_cuda_failure(cudaErrorMemoryAllocation, "allocating",
                             [&] { on.place().reserve(lk::top_k(50), lk::max_count, lk::max_width); });
          CHECK(cudaGetLastError() == cudaSuccess);
        }) == "");
  CHECK(difference(stored.sample(), expected) == "");
}

TEST_CASE("a gpu is made, grows and goes while another thread captures") {
  gpu_backend capturing;
  const gpu_backend other;
  const test_case call = flat_batch(2, splittable_width);
  stored_case stored(capturing, call);
  const draws expected = stored.sample();
  const stored_draws out(stored.memory, call.count());

  stored.noise.same_on_replay = true;
  const graph captured(capturing.stream(), [&] {
    std::async(std::launch::async, [&] { lk::gpu(other.stream()).reserve(lk::top_k(50), 2, splittable_width); }).get();
    capturing.sample(stored.chain, stored.input, stored.noise, out.all());
  });
  captured.replay();
  CHECK(difference(out.read(), expected) == "");
}

}  // namespace llmkit_test
