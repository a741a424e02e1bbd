// Arrays in a backend's memory.
#pragma once

#include <any>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.hpp"

namespace llmkit_test {

/// Owns the arrays that it hands out. Each is an allocation of its exact size, so that sanitizers see an overrun.
class arena {
 public:
  explicit arena(backend& on) : on_(&on) {}

  template <class T>
  std::span<T> uninitialised(std::size_t count) {
    if (count == 0) return {};
    return {static_cast<T*>(held_.emplace_back(on_->allocate(count * sizeof(T))).get()), count};
  }

  template <class T>
  std::span<T> copy_of(const std::vector<T>& values) {
    const std::span<T> array = uninitialised<T>(values.size());
    write(array, values);
    return array;
  }

  template <class T>
  std::span<T> filled(std::size_t count, T value) {
    return copy_of(std::vector<T>(count, value));
  }

  template <class T>
  void write(std::span<T> array, const std::vector<T>& values) const {
    if (!values.empty()) on_->copy(array.data(), values.data(), values.size() * sizeof(T));
  }

  template <class T>
  [[nodiscard]] std::vector<T> read(std::span<T> array) const {
    std::vector<T> values(array.size());
    if (!values.empty()) on_->copy(values.data(), array.data(), array.size_bytes());
    return values;
  }

  /// What `make` returned when this arena first saw `key`.
  template <class Make>
  auto once(const std::shared_ptr<const void>& key, Make make) {
    std::any& made = made_[key];
    if (!made.has_value()) made = make();
    return std::any_cast<decltype(make())>(made);
  }

 private:
  backend* on_;
  std::vector<std::shared_ptr<void>> held_;
  std::map<std::shared_ptr<const void>, std::any> made_;
};

}  // namespace llmkit_test
