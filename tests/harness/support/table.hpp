// A list or a history in any of its forms, which both the library and the reference can read.
#pragma once

#include <algorithm>
#include <cstdint>
#include <llmkit/sampling.hpp>
#include <memory>
#include <optional>
#include <ostream>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "backend/arena.hpp"
#include "support/argument.hpp"

namespace llmkit_test {

/// `T` is what the library reads: `std::int64_t`, `float` or `std::uint32_t`. Copies share one array in an arena.
template <class T>
class table {
 public:
  using lists = std::vector<std::vector<T>>;

  /// No row has a list.
  table() = default;

  /// One list for all rows.
  table(std::vector<T> list, bool wide = false) : table({std::move(list)}, {}, wide, true) {}
  table(std::initializer_list<T> list) : table(std::vector<T>(list)) {}

  /// Lists of one length. Ids are stored in 32 bits, unless they are `wide` or one needs more.
  static table by_row(lists all, std::vector<int> slots = {}, bool wide = false) {
    return {std::move(all), std::move(slots), wide, false};
  }

  [[nodiscard]] int width() const { return data_ ? static_cast<int>(data_->all.at(0).size()) : 0; }

  [[nodiscard]] std::optional<std::span<const T>> of_row(int row) const {
    if (!data_) return {};
    const int at = data_->is_shared ? 0 : data_->slots.empty() ? row : data_->slots.at(row);
    if (at < 0 || at >= std::ssize(data_->all)) return {};
    return data_->all[at];
  }

  [[nodiscard]] std::span<const T> or_empty(int row) const { return of_row(row).value_or(std::span<const T>()); }

  [[nodiscard]] lk::list<T> store(arena& memory) const {
    if (!data_) return {};
    return memory.once(data_, [&] {
      if constexpr (std::is_same_v<T, std::int64_t>) {
        if (!is_wide()) return store_as<std::int32_t>(memory);
      }
      return store_as<T>(memory);
    });
  }

  friend std::ostream& operator<<(std::ostream& out, const table& self) {
    if (!self.data_) return out << "none";
    constexpr int shown = 6;
    const data& own = *self.data_;
    out << '[' << (own.is_shared ? "shared " : "") << own.all.size() << " x " << self.width()
        << (own.wide ? " wide:" : ":");
    for (int i = 0; i < std::min(self.width(), shown); ++i) out << ' ' << own.all[0][i];
    for (const int& slot : own.slots) out << (&slot == own.slots.data() ? ", slots " : " ") << slot;
    return out << ']';
  }

 private:
  struct data {
    lists all;
    std::vector<int> slots;
    bool wide = false;
    bool is_shared = false;
  };

  table(lists all, std::vector<int> slots, bool wide, bool is_shared)
      : data_(std::make_shared<data>(data{std::move(all), std::move(slots), wide, is_shared})) {}

  [[nodiscard]] bool is_wide() const {
    const auto has_wide_id = [](const auto& list) {
      return !std::ranges::all_of(list, [](T id) { return std::in_range<std::int32_t>(id); });
    };
    return data_->wide || std::ranges::any_of(data_->all, has_wide_id);
  }

  /// Rows lie an entry apart, so that they have every alignment.
  template <class Stored>
  lk::list<T> store_as(arena& memory) const {
    std::vector<Stored> flat;
    for (const std::vector<T>& list : data_->all) {
      if (&list != data_->all.data()) flat.push_back(0);
      flat.insert(flat.end(), list.begin(), list.end());
    }
    const std::span<Stored> stored = memory.copy_of(flat);
    if (data_->is_shared) return stored;
    const auto rows = lk::rows(stored, std::ssize(data_->all), width(), width() + 1);
    return data_->slots.empty() ? lk::per_row(rows) : lk::per_row(rows, memory.copy_of(data_->slots));
  }

  std::shared_ptr<const data> data_;
};

using id_table = table<std::int64_t>;
using value_table = table<float>;
using mask_table = table<std::uint32_t>;

struct history {
  id_table tokens = {};
  argument<int> length = INT32_MAX;
  argument<int> prompt_length = 0;

  /// A row without one has its stages off.
  [[nodiscard]] std::optional<std::span<const std::int64_t>> of_row(int row, bool skip_prompt = false) const {
    const auto all = tokens.of_row(row);
    const int used = std::min(length.value_or(row, -1), tokens.width());
    if (!all || used < 0) return {};
    return all->first(used).subspan(skip_prompt ? std::clamp(prompt_length.value_or(row, 0), 0, used) : 0);
  }

  [[nodiscard]] std::span<const std::int64_t> or_empty(int row, bool skip_prompt = false) const {
    return of_row(row, skip_prompt).value_or(std::span<const std::int64_t>());
  }

  [[nodiscard]] lk::history store(arena& memory) const {
    const lk::id_list table = tokens.store(memory);
    const bool has_slots = lk::detail::source_access::of(table).slots.given();
    const auto beside_table = [&](const argument<int>& counts) {
      return (has_slots ? counts.through_slots() : counts).store(memory);
    };
    return {table, beside_table(length), beside_table(prompt_length)};
  }

  friend std::ostream& operator<<(std::ostream& out, const history& self) {
    return out << "history(" << self.tokens << ", length " << self.length << ", prompt " << self.prompt_length << ')';
  }
};

}  // namespace llmkit_test
