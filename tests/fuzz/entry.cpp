// What libFuzzer calls.
#include <cstddef>
#include <cstdint>

#include "fuzz/target.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  llmkit_test::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
