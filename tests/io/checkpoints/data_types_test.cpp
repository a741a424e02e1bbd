// Names, sizes and dispatch.
#include <doctest/doctest.h>

#include <cstdint>
#include <llmkit/io/data_type.hpp>
#include <ostream>
#include <string_view>
#include <type_traits>

#include "support/refusal.hpp"

namespace llmkit_test {
namespace {

namespace lk = llmkit;
using enum lk::data_type;

TEST_CASE("every type of safetensors has its name and size") {
  struct row {
    std::string_view in_file;
    lk::data_type type;
    std::string_view name;
    int bits;
  };
  const row rows[] = {{"BOOL", boolean, "bool", 8},
                      {"I8", int8, "int8", 8},
                      {"I16", int16, "int16", 16},
                      {"I32", int32, "int32", 32},
                      {"I64", int64, "int64", 64},
                      {"U8", uint8, "uint8", 8},
                      {"U16", uint16, "uint16", 16},
                      {"U32", uint32, "uint32", 32},
                      {"U64", uint64, "uint64", 64},
                      {"F4", float4_e2m1fn, "float4_e2m1fn", 4},
                      {"F6_E2M3", float6_e2m3fn, "float6_e2m3fn", 6},
                      {"F6_E3M2", float6_e3m2fn, "float6_e3m2fn", 6},
                      {"F8_E4M3", float8_e4m3fn, "float8_e4m3fn", 8},
                      {"F8_E4M3FNUZ", float8_e4m3fnuz, "float8_e4m3fnuz", 8},
                      {"F8_E5M2", float8_e5m2, "float8_e5m2", 8},
                      {"F8_E5M2FNUZ", float8_e5m2fnuz, "float8_e5m2fnuz", 8},
                      {"F8_E8M0", float8_e8m0fnu, "float8_e8m0fnu", 8},
                      {"F16", float16, "float16", 16},
                      {"BF16", bfloat16, "bfloat16", 16},
                      {"F32", float32, "float32", 32},
                      {"F64", float64, "float64", 64},
                      {"C64", complex64, "complex64", 64}};
  for (const row& each : rows) {
    CAPTURE(each.name);
    CHECK(lk::parse_data_type(each.in_file) == each.type);
    CHECK(lk::parse_data_type(each.name) == each.type);
    CHECK(lk::name_of(each.type) == each.name);
    CHECK(lk::size_in_bits(each.type) == each.bits);
  }
}

TEST_CASE("other spellings, in any letter case") {
  static_assert(lk::name_of(bfloat16) == "bfloat16" && lk::size_in_bits(bfloat16) == 16);
  CHECK(lk::find_data_type("bf16") == bfloat16);
  CHECK(lk::parse_data_type("BFloat16") == bfloat16);
  CHECK(lk::parse_data_type("torch.float16") == float16);
  CHECK(lk::parse_data_type("TORCH.HALF") == float16);
  CHECK(lk::parse_data_type("Fp32") == float32);
  CHECK(lk::parse_data_type("float4_e2m1fn_x2") == float4_e2m1fn);
  CHECK(lk::parse_data_type("torch.float4_e2m1fn_x2") == float4_e2m1fn);
  CHECK(lk::parse_data_type("torch.long") == int64);

  for (const char* unknown : {"", "torch.", "float1", "float160", "fp8", "torch.torch.int8"}) {
    CHECK_MESSAGE(!lk::find_data_type(unknown), unknown);
  }
  CHECK_REFUSED("no data type 'auto'; the types are bool, int8, ", static_cast<void>(lk::parse_data_type("auto")));
}

template <class... Types>
void check_each_is_reached() {
  const auto reaches = []<class Wanted>(lk::data_type type, std::type_identity<Wanted> /*wanted*/) {
    return lk::dispatch<Types...>(type, []<class T>(std::type_identity<T>) { return std::is_same_v<T, Wanted>; });
  };
  CHECK((reaches(lk::data_type_of<Types>, std::type_identity<Types>{}) && ...));
  CHECK(((lk::size_in_bits(lk::data_type_of<Types>) == 8 * sizeof(Types)) && ...));
}

TEST_CASE("dispatch calls with the type asked for, once, and returns what the call does") {
  check_each_is_reached<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                        std::uint32_t, std::uint64_t, __nv_fp8_e4m3, __nv_fp8_e5m2, __half, __nv_bfloat16, float,
                        double>();
  static_assert(lk::data_type_of<const long long> == int64 && lk::data_type_of<unsigned> == uint32);

  int calls = 0;
  const int& result = lk::dispatch<float, __half>(float16, [&](auto /*type*/) -> int& { return ++calls; });
  CHECK(&result == &calls);
  CHECK_REFUSED("the type is int8; it must be one of float32, float16",
                lk::dispatch<float, __half>(int8, [&](auto /*type*/) { ++calls; }));
  CHECK(calls == 1);
}

}  // namespace
}  // namespace llmkit_test
