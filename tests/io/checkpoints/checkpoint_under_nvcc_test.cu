// Checkpoints read under nvcc, beside the rest of the library and with PyTorch's macros. It needs no GPU.
#define __CUDA_NO_HALF_CONVERSIONS__      // NOLINT
#define __CUDA_NO_BFLOAT16_CONVERSIONS__  // NOLINT

#include <doctest/doctest.h>

#include <cstdint>
#include <llmkit/io/checkpoint.hpp>
#include <llmkit/llmkit.hpp>
#include <vector>

#include "io/checkpoints/writing.hpp"
#include "support/temporary_folder.hpp"

namespace llmkit_test {

TEST_CASE("a checkpoint under nvcc") {
  const temporary_folder folder;
  folder.write("model.safetensors", one_tensor("bias", "BF16", "2", bytes_of<std::uint16_t>({0x3F80, 0xC000})));
  CHECK(llmkit::checkpoint(folder.path()).map("bias").to_floats() == std::vector{1.0f, -2.0f});
}

}  // namespace llmkit_test
