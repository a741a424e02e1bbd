// Checks the arguments of one call on the host, before anything is launched.
#pragma once

#include <cstdint>
#include <llmkit/core/cut.hpp>
#include <llmkit/core/errors.hpp>
#include <llmkit/core/history.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/param.hpp>
#include <llmkit/core/row_state.hpp>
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
    if (!value.is_number()) require_entries(name, value.values_, value.by_row_, value.slots_);
  }

  /// Also requires that a plain number is `valid`. `expected` completes "it must be ...".
  template <class T, class Predicate>
  void require(std::string_view name, const param<T>& value, std::string_view expected, Predicate valid) const {
    require(name, value);
    if (!value.values_.given() && !valid(value.value_)) {
      detail::refuse(name, " is ", value.value_, "; it must be ", expected);
    }
  }

  /// Requires a list for every row, of at most `longest` entries.
  template <class T>
  void require(std::string_view name, const list<T>& value, int longest = max_list) const {
    if (value.width() > longest) detail::refuse(name, " has ", value.width(), " entries a row; the most is ", longest);
    if (value.width() == 0) {
      if (value.slots_.given()) require_array(name, "'s slot array", value.slots_, rows_);
    } else {
      require_entries(name, entries{value.first_.data(), value.count_, value.first_.element_bytes()}, value.by_row_,
                      value.slots_);
    }
  }

  void require(std::string_view name, const history& past) const {
    if (!past.tokens.given()) detail::refuse(name, " has no tokens; give it a table, even if no row has a token yet");
    require(name, past.tokens, max_history);
    if (!past.length.is_number()) require(detail::text_of(name, "'s length"), past.length);
    if (!past.prompt_length.is_number()) require(detail::text_of(name, "'s prompt_length"), past.prompt_length);
  }

  template <class T>
  void require(std::string_view name, const row_state<T>& state) const {
    require_entries(name, entries{state.first_, state.count_, alignof(T)}, true, state.slots_);
  }

  /// Requires a choice of groups that is within the limits and fits the rows.
  void require(std::string_view name, const group_choice& asked) const {
    const auto require_up_to = [&](std::string_view part, int value, int most, std::string_view why = "") {
      if (value < 1 || value > most) detail::refuse(name, ": ", part, " is ", value, "; it must be 1 to ", most, why);
    };
    require_up_to("groups", asked.groups, max_groups);
    require_up_to("keep", asked.keep, asked.groups, ", the number of groups");
    require_up_to("best", asked.best, max_groups);
    if (width_ % asked.groups != 0) {
      detail::refuse(name, ": ", asked.groups, " groups do not divide a row of ", width_);
    }
  }

  /// The width of the rows, or 0 if the call does not know it.
  [[nodiscard]] int width() const { return width_; }

 private:
  friend class detail::call_checker;

  /// An array of anything, for `require_array`.
  struct entries {
    const void* first = nullptr;
    int count = 0;
    int alignment = 1;

    [[nodiscard]] const void* data() const { return first; }
    [[nodiscard]] int size() const { return count; }
    [[nodiscard]] int element_bytes() const { return alignment; }
  };

  /// Whether the place where the call runs can reach an address.
  using reach_test = bool (*)(const void*);

  checker(int rows, int width, reach_test reaches) : rows_(rows), width_(width), reaches_(reaches) {}

  template <class Array>
  void require_entries(std::string_view name, const Array& values, bool by_row,
                       const detail::input_array& slots) const {
    if (slots.given()) {
      require_array(name, "'s slot array", slots, rows_);
      if (values.size() > 0) require_array(name, "", values, rows_ > 0 ? 1 : 0);
    } else {
      require_array(name, "", values, by_row || rows_ == 0 ? rows_ : 1);
    }
  }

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
  int width_;
  reach_test reaches_;
};

namespace detail {

/// What operations check beyond parameters.
class call_checker : public checker {
 public:
  call_checker(int rows, int width, reach_test reaches) : checker(rows, width, reaches) {}

  /// Requires an element for every row.
  template <class Array>
  void require_rows(std::string_view name, const Array& array) const {
    require_array(name, "", array, rows_);
  }

  template <class Array>
  void require_size(std::string_view name, const Array& array, std::int64_t needed) const {
    require_array(name, "", array, needed);
  }
};

}  // namespace detail
}  // namespace llmkit
