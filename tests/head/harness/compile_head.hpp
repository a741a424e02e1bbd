// Compiles `head_backend` for one place. Each program includes it once.
#pragma once

#include <llmkit/head.hpp>
#include <memory>
#include <type_traits>
#include <variant>

#include "backend/compile_call.hpp"
#include "head/harness/head_backend.hpp"

namespace llmkit_test {

/// `Operations` take a `dynamic_chain`. Without them, `apply` still takes an empty one.
template <class On, class T, class... Operations>
class head_backend_for final : public head_backend {
 public:
  head_backend_for(backend& plain, On& on, lk::lm_head<T> head)
      : head_backend(plain), on_(&on), head_(std::move(head)) {}

  void refresh() override { head_.refresh(*on_); }
  void reserve(const lk::dynamic_chain& chain, int rows) override { head_.reserve(*on_, chain, rows); }
  [[nodiscard]] std::size_t scratch_bytes(const lk::dynamic_chain& chain, int rows) const override {
    return head_.scratch_bytes(chain, rows);
  }

 private:
  bool try_run(const any_chain& some_chain, const any_input& input, const any_call& call) override {
    const auto logits_of = [&]<class Count>(const auto& states, [[maybe_unused]] Count count) {
      if constexpr (std::is_pointer_v<Count>) {
        return head_(lk::first_rows(states, count), {rescored});
      } else {
        return head_(states, {rescored});
      }
    };
    const auto logits = std::visit(logits_of, hidden, input.first_rows);
    const auto& chain = std::get<lk::dynamic_chain>(some_chain);
    return (Operations::run(*on_, chain, logits, call, float{}) || ...) ||
           (chain.size() == 0 && calls::apply::run(*on_, lk::chain(), logits, call, float{}));
  }

  On* on_;
  lk::lm_head<T> head_;
};

template <class... Operations, class On>
std::unique_ptr<head_backend> make_head_on(backend& plain, On& on, const head_arguments& arguments) {
  lk::head_options options{.seed = arguments.seed};
  if (const auto* bias = std::get_if<1>(&arguments.bias)) options.bias = *bias;
  if (const auto* bias = std::get_if<2>(&arguments.bias)) options.bias = *bias;
  const auto make = [&]<class T>(const lk::row_span<T>& weights) -> std::unique_ptr<head_backend> {
    return std::make_unique<head_backend_for<On, T, Operations...>>(
        plain, on,
        arguments.memory ? lk::lm_head(on, weights, *arguments.memory, options) : lk::lm_head(on, weights, options));
  };
  return std::visit(make, arguments.weights);
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
std::size_t head_bytes(std::int64_t vocab, std::int64_t depth) { return lk::lm_head_bytes(vocab, depth); }

}  // namespace llmkit_test
