// The types of a tensor's elements: their names, their sizes, and the way from a run-time type to a template.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/cxx20.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/text/names.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace llmkit {

/// All that safetensors has.
enum class data_type : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float4_e2m1fn,
  float6_e2m3fn,
  float6_e3m2fn,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
};

namespace detail {

struct data_type_facts {
  int bits = 0;
  std::array<std::string_view, 4> names = {};  ///< PyTorch's, safetensors', and others in use.
};

/// In the order of `data_type`.
inline constexpr std::array<data_type_facts, static_cast<std::size_t>(data_type::complex64) + 1> data_types{{
    {8, {"bool", "BOOL", "boolean"}},
    {8, {"int8", "I8"}},
    {16, {"int16", "I16", "short"}},
    {32, {"int32", "I32", "int"}},
    {64, {"int64", "I64", "long"}},
    {8, {"uint8", "U8"}},
    {16, {"uint16", "U16"}},
    {32, {"uint32", "U32"}},
    {64, {"uint64", "U64"}},
    {4, {"float4_e2m1fn", "F4", "fp4_e2m1", "float4_e2m1fn_x2"}},
    {6, {"float6_e2m3fn", "F6_E2M3", "fp6_e2m3"}},
    {6, {"float6_e3m2fn", "F6_E3M2", "fp6_e3m2"}},
    {8, {"float8_e4m3fn", "F8_E4M3", "fp8_e4m3"}},
    {8, {"float8_e4m3fnuz", "F8_E4M3FNUZ"}},
    {8, {"float8_e5m2", "F8_E5M2", "fp8_e5m2"}},
    {8, {"float8_e5m2fnuz", "F8_E5M2FNUZ"}},
    {8, {"float8_e8m0fnu", "F8_E8M0", "fp8_e8m0"}},
    {16, {"float16", "F16", "fp16", "half"}},
    {16, {"bfloat16", "BF16"}},
    {32, {"float32", "F32", "fp32", "float"}},
    {64, {"float64", "F64", "fp64", "double"}},
    {64, {"complex64", "C64", "cfloat"}},
}};

/// The names in column `which` of the table, for a message.
inline std::string data_type_names(std::size_t which) {
  std::string names;
  for (const data_type_facts& facts : data_types) names += text_of(names.empty() ? "" : ", ", facts.names[which]);
  return names;
}

template <class T>
consteval data_type find_data_type_of() {
  if (std::is_same_v<T, bool>) return data_type::boolean;
  if (std::is_same_v<T, __nv_fp8_e4m3>) return data_type::float8_e4m3fn;
  if (std::is_same_v<T, __nv_fp8_e5m2>) return data_type::float8_e5m2;
  if (std::is_same_v<T, __half>) return data_type::float16;
  if (std::is_same_v<T, __nv_bfloat16>) return data_type::bfloat16;
  if (std::is_same_v<T, float>) return data_type::float32;
  if (std::is_same_v<T, double>) return data_type::float64;
  if (std::is_integral_v<T> && sizeof(T) == 1) return std::is_signed_v<T> ? data_type::int8 : data_type::uint8;
  if (std::is_integral_v<T> && sizeof(T) == 2) return std::is_signed_v<T> ? data_type::int16 : data_type::uint16;
  if (std::is_integral_v<T> && sizeof(T) == 4) return std::is_signed_v<T> ? data_type::int32 : data_type::uint32;
  if (std::is_integral_v<T> && sizeof(T) == 8) return std::is_signed_v<T> ? data_type::int64 : data_type::uint64;
  throw usage_error("this C++ type has no data_type");  // a compile error
}

}  // namespace detail

/// For `bool`, the integers, `float`, `double`, `__half`, `__nv_bfloat16`, `__nv_fp8_e4m3` and `__nv_fp8_e5m2`.
template <class T>
inline constexpr data_type data_type_of = detail::find_data_type_of<std::remove_cv_t<T>>();

/// The size of an element. Those of 4 and 6 bits are packed.
[[nodiscard]] constexpr int size_in_bits(data_type type) {
  return detail::data_types.at(static_cast<std::size_t>(type)).bits;
}

/// As PyTorch spells it: `bfloat16`. Only `float4_e2m1fn` lacks PyTorch's `_x2`, as it is one value and not a pair.
[[nodiscard]] constexpr std::string_view name_of(data_type type) {
  return detail::data_types.at(static_cast<std::size_t>(type)).names[0];
}

/// Knows names such as `bf16`, `bfloat16`, `torch.float16`, `fp32` and `F8_E4M3`, in any letter case.
[[nodiscard]] inline std::optional<data_type> find_data_type(std::string_view name) {
  using detail::text::same_name;
  constexpr std::string_view prefix = "torch.";
  if (same_name(name.substr(0, prefix.size()), prefix)) name.remove_prefix(prefix.size());
  for (std::size_t index = 0; index < detail::data_types.size() && !name.empty(); ++index) {
    for (const std::string_view known : detail::data_types[index].names) {
      if (same_name(name, known)) return static_cast<data_type>(index);
    }
  }
  return std::nullopt;
}

/// The type with this name. An unknown name throws a `usage_error` that lists the types.
[[nodiscard]] inline data_type parse_data_type(std::string_view name) {
  if (const auto type = find_data_type(name)) return *type;
  detail::refuse("there is no data type ", detail::text::in_quotes(name), "; the types are ",
                 detail::data_type_names(0));
}

namespace detail {

template <class First, class... Rest, class Call>
decltype(auto) call_with_type(data_type type, Call&& call) {
  if constexpr (sizeof...(Rest) > 0) {
    if (type != data_type_of<First>) return call_with_type<Rest...>(type, std::forward<Call>(call));
  }
  return std::forward<Call>(call)(std::type_identity<First>{});
}

}  // namespace detail

/// Returns `call(std::type_identity<T>{})` for the `T` among `Types` that `type` stands for, or throws `usage_error`.
/// Only the types that are listed get compiled:
///
///     dispatch<float, __half>(type, [&]<class T>(std::type_identity<T>) { run(static_cast<const T*>(data)); });
template <class... Types, class Call>
  requires(sizeof...(Types) > 0)
decltype(auto) dispatch(data_type type, Call&& call) {
  if (((type != data_type_of<Types>) && ...)) {
    std::string names;
    for (const data_type each : {data_type_of<Types>...})
      names += detail::text_of(names.empty() ? "" : ", ", name_of(each));
    detail::refuse("dispatch: the type is ", name_of(type), "; it must be one of ", names);
  }
  return detail::call_with_type<Types...>(type, std::forward<Call>(call));
}

}  // namespace llmkit
