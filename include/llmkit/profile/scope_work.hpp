// The bytes and the arithmetic that a scope declares.
#pragma once

#include <array>
#include <llmkit/core/errors.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit {
namespace detail {

/// A double that braces may take from any number, which they would otherwise refuse as narrowing.
struct work_amount {
  double value = 0;

  work_amount() = default;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  work_amount(Number number) : value(static_cast<double>(number)) {}
};

}  // namespace detail

/// What one run of a scope does, beside the work of the scopes inside it.
struct scope_work {
  detail::work_amount bytes = {};  ///< Read and written.
  detail::work_amount flops = {};  ///< Of no stated width, and so with no peak to compare with.
  detail::work_amount flops8 = {};
  detail::work_amount flops16 = {};
  detail::work_amount flops32 = {};
  detail::work_amount flops64 = {};
};

namespace detail {

struct work_field {
  using pointer = work_amount scope_work::*;  // spelt in place, nvcc adds parentheses that g++ warns of

  std::string_view name;  ///< The member's, and the metric's in a file.
  pointer member;
};

inline constexpr std::array<work_field, 6> work_fields{{
    {"bytes", &scope_work::bytes},
    {"flops", &scope_work::flops},
    {"flops8", &scope_work::flops8},
    {"flops16", &scope_work::flops16},
    {"flops32", &scope_work::flops32},
    {"flops64", &scope_work::flops64},
}};

inline void check_work(const scope_work& work) {
  constexpr double most = 1e30;  // no sum of these overflows
  for (const auto& [name, member] : work_fields) {
    const double amount = (work.*member).value;
    if (!(amount >= 0 && amount <= most)) refuse("scope: ", name, " is ", amount, "; it must be from 0 to ", most);
  }
}

inline void add_work(scope_work& sum, const scope_work& more) {
  for (const work_field& field : work_fields) (sum.*field.member).value += (more.*field.member).value;
}

}  // namespace detail
}  // namespace llmkit
