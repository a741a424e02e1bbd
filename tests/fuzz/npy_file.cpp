// A .npy file is refused, or else has as many values as its shape says.
#include <cstdint>
#include <functional>
#include <numeric>
#include <sstream>
#include <string>
#include <string_view>

#include "fuzz/target.hpp"
#include "npy.hpp"

namespace llmkit_test {
namespace {

void try_file(const std::string& bytes) try {
  std::istringstream in(bytes);
  const npy::array array = npy::read(in);
  const std::int64_t count =
      std::accumulate(array.shape.begin(), array.shape.end(), std::int64_t{1}, std::multiplies());
  require(count == std::ssize(array.values) && count == array.rows() * array.width());
} catch (const npy::error& error) {
  check_message(error);
}

}  // namespace

/// The input is a whole file, and also a header's line and the values, since few changes keep a stored length right.
void try_input(std::string_view input) {
  using namespace std::string_literals;
  const std::size_t length = input.find('\n') + 1;
  try_file(std::string(input));
  try_file("\x93NUMPY\1\0"s + static_cast<char>(length % 256) + static_cast<char>(length / 256) + std::string(input));
}

}  // namespace llmkit_test
