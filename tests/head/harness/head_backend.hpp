// A backend whose logits come from an `lm_head`. It runs the usual cases, and takes only `first_rows` from their input.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "backend/backend.hpp"

namespace llmkit_test {

struct head_arguments {
  any_matrix weights;
  std::variant<std::monostate, std::span<const float>, std::span<const __nv_bfloat16>> bias = {};
  std::optional<std::uint64_t> seed = {};
  std::optional<std::span<std::byte>> memory = {};
};

class head_backend : public backend {
 public:
  /// `plain` lends its memory and its stream.
  explicit head_backend(backend& plain) : plain_(&plain) {}

  virtual void refresh() = 0;
  virtual void reserve(const lk::dynamic_chain& chain, int rows) = 0;
  [[nodiscard]] virtual std::size_t scratch_bytes(const lk::dynamic_chain& chain, int rows) const = 0;

  std::shared_ptr<void> allocate(std::size_t bytes) override { return plain_->allocate(bytes); }
  void copy(void* to, const void* from, std::size_t bytes) override { plain_->copy(to, from, bytes); }
  void call(const expert_call& operation) override { plain_->call(operation); }
  void call(const index_call& operation) override { plain_->call(operation); }
  void call(const decode_call& operation) override { plain_->call(operation); }

  any_matrix hidden;
  lk::detail::output_array<int> rescored;

 private:
  backend* plain_;
};

/// A head on the place of `on`, which is a backend of the program's own kind. Each program has one definition.
std::unique_ptr<head_backend> make_head(backend& on, const head_arguments& arguments);

std::size_t head_bytes(std::int64_t vocab, std::int64_t depth);

}  // namespace llmkit_test
