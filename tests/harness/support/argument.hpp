// A parameter in any of its forms, which both the library and the reference can read.
#pragma once

#include <cstdint>
#include <llmkit/sampling.hpp>
#include <numeric>
#include <ostream>
#include <type_traits>
#include <utility>
#include <vector>

#include "backend/arena.hpp"

namespace llmkit_test {

enum class passed { as_number, on_device, per_row, per_slot };

template <class T>
struct argument {
  passed how = passed::as_number;
  std::vector<T> values;
  std::vector<int> slots;
  bool other_width = false;  ///< Stores `int` in 64 bits, and `std::uint64_t` in 32 if all values fit.

  argument(T value = {}) : values{value} {}
  argument(passed form, std::vector<T> all, std::vector<int> slot_of_row = {})
      : how(form), values(std::move(all)), slots(std::move(slot_of_row)) {}

  [[nodiscard]] bool varies() const { return how == passed::per_row || how == passed::per_slot; }

  [[nodiscard]] T value_or(int row, T off) const {
    const int at = how == passed::per_slot ? slots.at(row) : how == passed::per_row ? row : 0;
    return at >= 0 && at < std::ssize(values) ? values[at] : off;
  }

  /// With the same values, but each row's number as its slot if it goes by row.
  [[nodiscard]] argument through_slots() const {
    if (how != passed::per_row) return *this;
    argument same = *this;
    same.how = passed::per_slot;
    same.slots.resize(values.size());
    std::iota(same.slots.begin(), same.slots.end(), 0);
    return same;
  }

  [[nodiscard]] lk::param<T> store(arena& memory) const {
    if (how == passed::as_number) return values.at(0);
    if (!other_width) return store_as<T, std::int32_t>(memory);
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      const std::vector<std::uint32_t> narrow(values.begin(), values.end());
      if (std::vector<T>(narrow.begin(), narrow.end()) == values) return store_as<std::uint32_t, std::int64_t>(memory);
    }
    return store_as<std::conditional_t<std::is_same_v<T, int>, std::int64_t, T>, std::int64_t>(memory);
  }

  friend std::ostream& operator<<(std::ostream& out, const argument& self) {
    if (self.how == passed::as_number) return out << self.values.at(0);
    out << (self.varies() ? "per_row(" : "on_device(");
    for (const T& value : self.values) out << (&value == self.values.data() ? "" : " ") << value;
    for (const int& slot : self.slots) out << (&slot == self.slots.data() ? ", slots " : " ") << slot;
    return out << ')';
  }

 private:
  template <class Value, class Slot>
  lk::param<T> store_as(arena& memory) const {
    const auto stored = memory.copy_of(std::vector<Value>(values.begin(), values.end()));
    if (how == passed::on_device) return lk::on_device(stored.data());
    if (how == passed::per_row) return lk::per_row(stored);
    return lk::per_row(stored, memory.copy_of(std::vector<Slot>(slots.begin(), slots.end())));
  }
};

template <class T>
argument<T> per_row(std::vector<T> values, std::vector<int> slots = {}) {
  const passed how = slots.empty() ? passed::per_row : passed::per_slot;
  return {how, std::move(values), std::move(slots)};
}

}  // namespace llmkit_test
