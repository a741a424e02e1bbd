// The tensors of one sound file.
#include <cuda_fp4.h>
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <llmkit/io/checkpoint.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/bad_file.hpp"
#include "io/checkpoints/writing.hpp"
#include "support/refusal.hpp"
#include "support/temporary_folder.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using floats = std::vector<float>;
using extents = std::vector<std::int64_t>;

template <class Tensor>
concept gives_spans = requires(Tensor tensor) { std::forward<Tensor>(tensor).bytes(); } ||
                      requires(Tensor tensor) { std::forward<Tensor>(tensor).template values<float>(); };
static_assert(gives_spans<const lk::mapped_tensor&> && !gives_spans<lk::mapped_tensor>);

/// It outlives its checkpoint and its file.
lk::mapped_tensor tensor_of(const std::string& type, std::size_t size, const std::string& data, std::size_t skew = 0) {
  const temporary_folder folder;
  return lk::checkpoint(folder.write("one.safetensors", one_tensor("t", type, std::to_string(size), data, skew)))
      .map("t");
}

TEST_CASE("a file lists its tensors, whatever their order in the header and in the data") {
  const std::string entries = entry("z", "I16", "2,1", "4,8") + R"(,"__metadata__":{"format":"pt"},)" +
                              entry("scalar", "F32", "", "0,4") + "," + entry("empty", "F64", "3,0", "4,4");
  const std::string bytes = safetensors(entries, bytes_of({1.5f}) + bytes_of<std::int16_t>({-7, 9}));
  const temporary_folder folder;
  const auto file = folder.write("model.safetensors", bytes);
  const lk::checkpoint model(folder.path());

  CHECK(model.names() == std::vector<std::string>{"empty", "scalar", "z"});
  CHECK(model.shards() == std::vector{file});
  CHECK(!model.is_pickled());
  CHECK(model.contains("z"));
  CHECK(!model.contains("__metadata__"));

  const lk::tensor_info z = model.info("z");
  CHECK(z.type == lk::data_type::int16);
  CHECK(z.shape == extents{2, 1});
  CHECK(z.offset == std::ssize(bytes) - 4);
  CHECK(z.size_bytes() == 4);
  CHECK(model.map("z").to_floats() == floats{-7, 9});
  CHECK(model.map("scalar").to_floats() == floats{1.5f});
  CHECK(model.map("empty").to_floats().empty());
  CHECK(lk::checkpoint(folder.write("none.safetensors", safetensors(""))).names().empty());
}

TEST_CASE("an unknown name is told one that differs in a prefix") {
  const temporary_folder folder;
  const lk::checkpoint model(folder.write("a.safetensors", one_tensor("model.gate", "U8", "1", "x")));
  CHECK_BAD_FILE(R"(a.safetensors: there is no tensor "gate" among its 1; it has "model.gate")", model.map("gate"));
  CHECK_BAD_FILE(R"(it has "model.gate")", model.info("text.model.gate"));
  CHECK_BAD_FILE(R"(there is no tensor "z")", model.shard_of("z"));
}

TEST_CASE("values are aligned wherever the file puts them") {
  for (std::size_t skew = 0; skew < 8; ++skew) {
    const lk::mapped_tensor tensor = tensor_of("F64", 2, bytes_of({0.25, -3.0}), skew);
    const auto values = tensor.values<double>();
    CHECK(reinterpret_cast<std::uintptr_t>(values.data()) % alignof(double) == 0);
    CHECK(std::ranges::equal(values, std::vector{0.25, -3.0}));
  }
}

TEST_CASE("a tensor that spans pages lasts as long as its last copy") {
  std::string data(200'000, '\0');
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = static_cast<char>(i % 251);
  std::optional original = tensor_of("U8", data.size(), data);
  const lk::mapped_tensor copy = *original;
  original.reset();
  CHECK(std::ranges::equal(copy.bytes(), std::as_bytes(std::span(data))));
}

TEST_CASE("values of the wrong type are refused") {
  const lk::mapped_tensor tensor = tensor_of("BF16", 1, "ab");
  CHECK_REFUSED("t holds bfloat16, not float16", static_cast<void>(tensor.values<__half>()));
  CHECK_REFUSED("holds complex64, which does not", static_cast<void>(tensor_of("C64", 1, "12345678").to_floats()));
  CHECK_REFUSED("holds float6_e2m3fn, which does not", static_cast<void>(tensor_of("F6_E2M3", 4, "abc").to_floats()));
}

TEST_CASE("whole numbers and wide floats as floats") {
  const std::string ones(8, '\xFF');
  CHECK(tensor_of("BOOL", 3, bytes_of<char>({0, 1, 2})).to_floats() == floats{0, 1, 1});
  CHECK(tensor_of("I8", 2, "\x80\x7F").to_floats() == floats{-128, 127});
  CHECK(tensor_of("U8", 2, "\x80\xFF").to_floats() == floats{128, 255});
  CHECK(tensor_of("U16", 4, ones).to_floats() == floats(4, 65535));
  CHECK(tensor_of("I32", 2, ones).to_floats() == floats{-1, -1});
  CHECK(tensor_of("U32", 2, ones).to_floats() == floats{0x1p32f, 0x1p32f});
  CHECK(tensor_of("I64", 1, ones).to_floats() == floats{-1});
  CHECK(tensor_of("U64", 1, ones).to_floats() == floats{0x1p64f});
  CHECK(tensor_of("F16", 2, bytes_of<std::uint16_t>({0xC100, 1})).to_floats() == floats{-2.5f, 0x1p-24f});
  CHECK(tensor_of("BF16", 2, bytes_of<std::uint16_t>({0xC020, 0x7F80})).to_floats() == floats{-2.5f, INFINITY});
  CHECK(tensor_of("F64", 2, bytes_of({0.1, -1e300})).to_floats() == floats{0.1f, -INFINITY});
}

floats all_codes_of(const std::string& type, std::size_t size = 256) {
  std::string codes;
  for (int code = 0; code < 256; ++code) codes += static_cast<char>(code);
  return tensor_of(type, size, codes).to_floats();
}

template <class T>
float toolkit_value(int code) {
  T value;
  value.__x = static_cast<std::uint8_t>(code);
  return static_cast<float>(value);
}

bool same(float a, float b) { return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b); }

TEST_CASE("every code of the small floats, against the CUDA Toolkit's conversions") {
  const floats e4m3 = all_codes_of("F8_E4M3");
  const floats e5m2 = all_codes_of("F8_E5M2");
  const floats e8m0 = all_codes_of("F8_E8M0");
  const floats e2m1 = all_codes_of("F4", 512);
  for (std::size_t code = 0; code < 256; ++code) {
    CAPTURE(code);
    CHECK(same(e4m3[code], toolkit_value<__nv_fp8_e4m3>(code)));
    CHECK(same(e5m2[code], toolkit_value<__nv_fp8_e5m2>(code)));
    CHECK(same(e8m0[code], toolkit_value<__nv_fp8_e8m0>(code)));
    CHECK(same(e2m1[2 * code], toolkit_value<__nv_fp4_e2m1>(code % 16)));
    CHECK(same(e2m1[2 * code + 1], toolkit_value<__nv_fp4_e2m1>(code / 16)));
  }
}

TEST_CASE("the floats without a negative zero") {
  const floats e4m3 = all_codes_of("F8_E4M3FNUZ");
  const floats e5m2 = all_codes_of("F8_E5M2FNUZ");
  CHECK(floats{e4m3[0], e4m3[1], e4m3[0x40], e4m3[0x7F], e4m3[0xFF]} == floats{0, 0x1p-10f, 1, 240, -240});
  CHECK(floats{e5m2[0], e5m2[1], e5m2[0x40], e5m2[0x7F], e5m2[0xFF]} == floats{0, 0x1p-17f, 1, 57344, -57344});
  CHECK(std::isnan(e4m3[0x80]));
  CHECK(std::isnan(e5m2[0x80]));
}

}  // namespace
}  // namespace llmkit_test
