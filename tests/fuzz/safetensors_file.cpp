// A .safetensors file is refused, or else its tensors lie within it, share no byte, and convert.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/io/safetensors_header.hpp>
#include <llmkit/io/to_floats.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/target.hpp"
#include "io/checkpoints/writing.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;

struct file_in_memory {
  std::span<const std::byte> bytes;

  [[nodiscard]] static std::string name() { return "fuzz.safetensors"; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(bytes); }

  void read(std::int64_t offset, std::span<std::byte> out) const {
    require(offset >= 0 && offset + std::ssize(out) <= size());
    std::ranges::copy(bytes.subspan(offset, out.size()), out.begin());
  }
};

void try_file(std::string_view bytes) try {
  const file_in_memory file{std::as_bytes(std::span(bytes))};
  std::vector<int> owners(bytes.size());
  for (const lk::tensor_info& tensor : lk::detail::read_safetensors_header(file)) {
    require(tensor.size_bytes() >= 0 && tensor.size_bytes() <= file.size());
    std::vector<std::byte> data(tensor.size_bytes());
    file.read(tensor.offset, data);
    for (int& count : std::span(owners).subspan(tensor.offset, data.size())) require(++count == 1);
    if (lk::detail::converts_to_floats(tensor.type)) {
      require(std::ssize(lk::detail::to_floats(tensor.type, data)) == tensor.size());
    }
  }
} catch (const lk::file_error& error) {
  check_message(error);
}

}  // namespace

/// The input is a whole file, and also a header's line and the data, since few changes keep a stored length right.
void try_input(std::string_view input) {
  const std::size_t length = input.find('\n') + 1;
  try_file(input);
  try_file(file_with_header(std::string(input.substr(0, length)), std::string(input.substr(length))));
}

}  // namespace llmkit_test
