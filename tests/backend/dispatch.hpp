// Recovers the types that a backend's interface erased, and calls the public operation.
#pragma once

#include <concepts>
#include <llmkit/sampling.hpp>
#include <stdexcept>
#include <variant>

#include "backend/backend.hpp"

namespace llmkit_test {

[[noreturn]] inline void not_compiled() { throw std::logic_error("the tests do not compile this mix of types"); }

/// The build with fast math leaves out the mixed chain, whose kernels take as long to compile as all the others.
#if defined(LLMKIT_TEST_FAST_MATH)
template <class Chain, class Score>
constexpr bool is_compiled =
    std::same_as<Chain, lk::dynamic_chain> || (std::same_as<Chain, classic_chain> && std::same_as<Score, float>);
#else
template <class Chain, class Score>
constexpr bool is_compiled = std::same_as<Chain, lk::dynamic_chain> || std::same_as<Score, float>;
#endif

/// Calls `operation(chain, input, T{})` with the chain and the view that were given. `T` is the type of a score.
template <class Operation>
void with_types(const any_chain& some_chain, const any_input& input, Operation operation) {
  const auto call = [&]<class Chain, class View, class Count>(const Chain& chain, const View& view, Count count) {
    using score = typename View::value_type;
    if constexpr (!is_compiled<Chain, score>) {
      not_compiled();
    } else if constexpr (std::same_as<Count, std::monostate>) {
      operation(chain, view, score{});
    } else {
      operation(chain, lk::first_rows(view, count), score{});
    }
  };
  std::visit(call, some_chain, input.scores, input.first_rows);
}

template <class On>
void dispatch_sample(On& on, const any_chain& some_chain, const any_input& logits, const lk::rng& noise,
                     const lk::sample_outputs& out) {
  with_types(some_chain, logits,
             [&](const auto& chain, const auto& input, auto /*score*/) { lk::sample(on, chain, input, noise, out); });
}

template <class On>
void dispatch_apply(On& on, const any_chain& some_chain, const any_input& in, const any_matrix& out) {
  with_types(some_chain, in, [&]<class Score>(const auto& chain, const auto& input, Score /*score*/) {
    if (const auto* floats = std::get_if<lk::row_span<float>>(&out)) {
      lk::apply(on, chain, input, *floats);
    } else if (const auto* alike = std::get_if<lk::row_span<Score>>(&out)) {
      lk::apply(on, chain, input, *alike);
    } else {
      not_compiled();
    }
  });
}

/// The backend of any place that works in host memory.
template <class On>
class host_backend_for final : public host_backend {
 public:
  explicit host_backend_for(On on = {}) : on_(std::move(on)) {}

  void sample(const any_chain& chain, const any_input& logits, const lk::rng& noise,
              const lk::sample_outputs& out) override {
    dispatch_sample(on_, chain, logits, noise, out);
  }

  void apply(const any_chain& chain, const any_input& in, const any_matrix& out) override {
    dispatch_apply(on_, chain, in, out);
  }

 private:
  On on_;
};

}  // namespace llmkit_test
