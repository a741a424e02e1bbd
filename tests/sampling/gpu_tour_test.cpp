// Every path of the engine in few launches: this is what compute-sanitizer runs.
#include <doctest/doctest.h>

#include "gpu/fixtures.hpp"
#include "support/engine_tour.hpp"

namespace llmkit_test {

TEST_CASE("the engine tour matches the reference, on whole rows and on shared ones") {
  for (const test_case& call : engine_tour()) {
    gpu_backend on;  // with new scratch, in which initcheck knows what has not been written
    force_cluster(on, 3);
    const results of_cluster = check_against_reference(on, call);
    for (const int splits : {3, 1}) {
      force_splits(on, splits);
      CHECK(difference(run(on, call), of_cluster) == "");
    }
  }
}

TEST_CASE("16-bit scores are written in place, on whole rows and on shared ones") {
  for (const dtype type : {dtype::f16, dtype::bf16}) {
    for (const int splits : {3, 1}) {
      gpu_backend on;
      force_splits(on, splits);
      test_case call = flat_batch(2, splittable_width + 1);
      call.storage.type = type;
      stored_case stored(on, call);
      stored.chain = lk::temperature(2) | lk::top_k(lk::per_row(stored.memory.copy_of<int>({50, 5000}))) |
                     lk::top_p(0.9f) | lk::min_p(0);
      const matrix expected = stored.apply({.type = type});
      on.apply(stored.chain, stored.input, stored.input.scores);
      CHECK(difference(stored.scores.read(), expected) == "");
    }
  }
}

}  // namespace llmkit_test
