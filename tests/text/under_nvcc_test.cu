// The text form compiles under nvcc, and shares its tables with code that the host's compiler built. It needs no GPU.
#include <doctest/doctest.h>

#include <llmkit/text.hpp>
#include <string>

#include "text/chains.hpp"

namespace llmkit_test {

struct halve {
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return score / 2; }
};

TEST_CASE("text under nvcc") {
  arrays a;
  a.names.bind("t", lk::per_row(a.values));
  const std::string text = "dry(0.8, $past, breakers=$ids) | temperature($t) | mirostat(5, 0.1, $mirostat)";
  CHECK(lk::to_string(halve{} | lk::parse_chain(text, a.names), a.names) == "halve(...) | " + text);
}

}  // namespace llmkit_test
