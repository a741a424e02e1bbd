// Every path of the engine in few launches: this is what compute-sanitizer runs.
#include <doctest/doctest.h>

#include "gpu/fixtures.hpp"
#include "support/engine_tour.hpp"

namespace llmkit_test {

TEST_CASE("the engine tour matches the reference, on whole rows and on shared ones") {
  for (const test_case& call : engine_tour()) {
    gpu_backend on;  // with new scratch, in which initcheck knows what has not been written
    for (const int splits : {3, 1}) {
      force_splits(on, splits);
      check_against_reference(on, call);
    }
    if (call.storage.type == dtype::f32) continue;

    // The checks above write floats. Writing 16-bit scores takes other kernels.
    stored_case stored(on, call);
    const matrix expected = stored.apply({.type = call.storage.type});
    on.apply(stored.chain, stored.input, stored.input.scores);
    CHECK(difference(stored.scores.read(), expected) == "");
  }
}

}  // namespace llmkit_test
