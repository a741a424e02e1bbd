#include "npy.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace {

using namespace std::string_literals;
using extents = std::vector<std::int64_t>;
using floats = std::vector<float>;

std::string dictionary(const std::string& dtype, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + dtype + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }  \n";
}

std::string file_of(const std::string& header, const std::string& values, char version = 1) {
  const std::string length{static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return "\x93NUMPY"s + version + '\0' + length + (version == 1 ? ""s : "\0\0"s) + header + values;
}

/// Whole numbers from 0 to 1023 as little-endian float16, in units of 2^-24.
std::string subnormals(const std::vector<int>& numbers) {
  std::string bytes;
  for (const int number : numbers) bytes += {static_cast<char>(number % 256), static_cast<char>(number / 256)};
  return bytes;
}

npy::array parse(const std::string& bytes) {
  std::istringstream in(bytes);
  return npy::read(in);
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const npy::error& error) {
    return error.what();
  }
  return "";
}

void check_refused(const std::string& bytes, const std::string& cause) {
  const std::string message = error_of([&] { parse(bytes); });
  CHECK_MESSAGE(message.find(cause) != std::string::npos, "expected \"", cause, "\" in \"", message, "\"");
}

std::string valid_file() { return file_of(dictionary("<f2", "(2, 3)"), subnormals({0, 1, 2, 3, 4, 5})); }

TEST_CASE("every float type is read in both byte orders and all versions") {
  // -2.5 in each type, most significant byte first.
  for (const std::string& big : {"\xc1\0"s, "\xc0\x20\0\0"s, "\xc0\x04\0\0\0\0\0\0"s}) {
    const std::string type = "f" + std::to_string(big.size());
    const std::string little(big.rbegin(), big.rend());
    for (const char version : {'\1', '\2', '\3'}) {
      CAPTURE(type);
      CHECK(parse(file_of(dictionary(">" + type, "(1,)"), big, version)).values == floats{-2.5f});
      CHECK(parse(file_of(dictionary("<" + type, "(1,)"), little, version)).values == floats{-2.5f});
    }
  }
}

TEST_CASE("special values survive") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const floats halves = parse(file_of(dictionary(">f2", "(4,)"), "\xfc\0\x7e\0\0\x01\x7b\xff"s)).values;
  CHECK(halves[0] == -infinity);
  CHECK(std::isnan(halves[1]));
  CHECK(halves[2] == 0x1p-24f);
  CHECK(halves[3] == 65504);

  const std::string lowest_double = "\xff\xef\xff\xff\xff\xff\xff\xff";  // a common mask
  CHECK(parse(file_of(dictionary(">f8", "(1,)"), lowest_double)).values == floats{-infinity});
}

TEST_CASE("leading dimensions count as rows") {
  const npy::array flat = parse(file_of(dictionary("<f2", "(12,)"), std::string(24, '\0')));
  CHECK(flat.rows() == 1);
  CHECK(flat.width() == 12);

  const npy::array nested = parse(file_of(dictionary("<f2", "(2, 1, 3, 2)"), std::string(24, '\0')));
  CHECK(nested.shape == extents{2, 1, 3, 2});
  CHECK(nested.rows() == 6);
  CHECK(nested.width() == 2);
}

TEST_CASE("Fortran order is put into C order") {
  const auto values_of = [](const std::string& shape, const std::string& fortran, const std::vector<int>& numbers) {
    return parse(file_of(dictionary("<f2", shape, fortran), subnormals(numbers))).values;
  };
  CHECK(values_of("(2, 3)", "True", {0, 3, 1, 4, 2, 5}) == values_of("(6,)", "False", {0, 1, 2, 3, 4, 5}));
  CHECK(values_of("(2, 3, 1, 2)", "True", {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}) ==
        values_of("(12,)", "False", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_CASE("the header may be spelt as other writers spell it") {
  const std::string values(12, '\0');
  CHECK(parse(file_of(R"({"shape":(2,3),"descr":"<f2","fortran_order":False})", values)).shape == extents{2, 3});
  CHECK(parse(file_of(dictionary("<f2", "( 2L, 3L, )"), values)).shape == extents{2, 3});
  CHECK(parse(file_of(dictionary("<f2", "(2, 3)") + std::string(1000, ' '), values)).shape == extents{2, 3});
}

TEST_CASE("other kinds of file are refused") {
  check_refused("", "empty");
  check_refused("0.1,0.2,0.7\n", "not a .npy file");
  check_refused("PK\3\4 archive", "zip archive");
  check_refused(file_of(dictionary("<f2", "(1,)"), "ab", 4), "version is 4.0");
}

TEST_CASE("other kinds of array are refused") {
  for (const char* dtype : {"<i4", "|O", "<c8", "<f16", "|V2", "f4", "<f3", ""}) {
    check_refused(file_of(dictionary(dtype, "(1,)"), "abcd"), "dtype is '"s + dtype + "'");
  }
  check_refused(file_of("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", "abcd"), "records");
  check_refused(file_of(dictionary("<f4", "()"), "abcd"), "single number");
  check_refused(file_of(dictionary("<f4", "(0, 8)"), ""), "no values");
}

TEST_CASE("a malformed header is refused") {
  check_refused(file_of("{'descr': '<f4', 'shape': (1,)}", "abcd"), "lacks");
  check_refused(file_of("{'descr", ""), "expected a string");
  check_refused(file_of(dictionary("<f4", "(1,)", "0"), "abcd"), "expected True or False");
  check_refused(file_of(dictionary("<f4", "(1 1)"), "abcd"), "expected ')'");
  check_refused(file_of(dictionary("<f4", "(-1,)"), "abcd"), "expected an extent");
  check_refused(file_of(dictionary("<f4", "(99999999999999999999,)"), "abcd"), "expected an extent");
  check_refused(file_of(dictionary("<f4", "(1,)") + "x", "abcd"), "expected the end");
  check_refused(file_of("{'\x1b[2J': 1}", ""), "unknown key '?[2J'");
}

TEST_CASE("sizes are checked before memory is taken") {
  check_refused("\x93NUMPY\2\0\xff\xff\xff\xff"s, "header is too long");
  check_refused(file_of(dictionary("<f4", "(4294967296, 4294967296)"), ""), "too large");
  check_refused(file_of(dictionary("<f8", "(1073741824,)"), "abcd"), "needs 8589934592 bytes of values, and it has 4");
  check_refused(valid_file() + "x", "goes on after the array");
}

TEST_CASE("a file cut anywhere after its signature is called truncated") {
  const std::string whole = valid_file();
  for (std::size_t size = 6; size < whole.size(); ++size) check_refused(whole.substr(0, size), "truncated");
}

TEST_CASE("a damaged file is refused, or read with as many values as it holds") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    std::string bytes = valid_file();
    const std::size_t at = random() % bytes.size();
    bytes[at] = static_cast<char>(random());
    std::size_t count = 0;
    if (error_of([&] { count = parse(bytes).values.size(); }).empty()) REQUIRE(count == 6);
  }
}

TEST_CASE("errors name the file") {
  CHECK(error_of([] { npy::read("absent.npy"); }) == "cannot read absent.npy: No such file or directory");
  CHECK(error_of([] { npy::read("."); }) == "cannot read .: it is not a regular file");
}

TEST_CASE("the demo's logits, which NumPy wrote, are read") {
  const npy::array logits = npy::read(std::filesystem::path(LLMKIT_DEMO_DATA) / "gpt2_logits.npy");
  REQUIRE(logits.shape == extents{4, 50257});
  const auto first_row = logits.values.begin();
  CHECK(std::max_element(first_row, first_row + 50257) - first_row == 1829);  // " States"
}

}  // namespace
