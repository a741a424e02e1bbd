// Checks the arguments of one call on the host, before anything is launched.
#pragma once

#include <cstdint>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/param.hpp>
#include <string_view>

namespace llmkit {
namespace detail {
class call_checker;
}  // namespace detail

/// Given to a stage's `check`. Each member throws a `usage_error` that names the argument and its value.
class checker {
 public:
  /// Requires that the parameter's arrays exist and cover every row.
  template <class T>
  void require(std::string_view name, const param<T>& value) const {
    if (value.slots_.given()) {
      require_array(name, "'s slot array", value.slots_, rows_);
      if (value.values_.size() > 0) require_array(name, "", value.values_, rows_ > 0 ? 1 : 0);
    } else if (value.values_.given()) {
      require_array(name, "", value.values_, value.by_row_ || rows_ == 0 ? rows_ : 1);
    }
  }

  /// Also requires that a plain number is `valid`. `expected` completes "it must be ...".
  template <class T, class Predicate>
  void require(std::string_view name, const param<T>& value, std::string_view expected, Predicate valid) const {
    require(name, value);
    if (!value.values_.given() && !valid(value.value_)) {
      detail::refuse(name, " is ", value.value_, "; it must be ", expected);
    }
  }

 private:
  friend class detail::call_checker;

  /// Whether the place where the call runs can reach an address.
  using reach_test = bool (*)(const void*);

  checker(int rows, reach_test reaches) : rows_(rows), reaches_(reaches) {}

  template <class Array>
  void require_array(std::string_view name, std::string_view part, const Array& array, std::int64_t needed) const {
    if (needed == 0) return;
    if (array.data() == nullptr) {
      detail::refuse(name, part, " is null", array.size() == 0 ? " or has size 0" : "", "; it must hold ", needed);
    }
    if (array.size() < needed) detail::refuse(name, part, " has size ", array.size(), "; it must hold ", needed);
    if (reinterpret_cast<std::uintptr_t>(array.data()) % static_cast<unsigned>(array.element_bytes()) != 0) {
      detail::refuse(name, part, " is not aligned to its ", array.element_bytes(), "-byte elements");
    }
    if (reaches_ != nullptr && !reaches_(array.data())) {
      detail::refuse(name, part, " points to host memory, or another GPU's, that this GPU cannot reach");
    }
  }

  int rows_;
  reach_test reaches_;
};

namespace detail {

/// What operations check beyond parameters.
class call_checker : public checker {
 public:
  call_checker(int rows, reach_test reaches) : checker(rows, reaches) {}

  /// Requires an element for every row.
  template <class Array>
  void require_rows(std::string_view name, const Array& array) const {
    require_array(name, "", array, rows_);
  }
};

}  // namespace detail
}  // namespace llmkit
