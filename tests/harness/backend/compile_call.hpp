// Calls the public operations. CMake writes a source file with one `compiled` object for each mix of types.
#pragma once

#include <cstdint>
#include <llmkit/decode/perplexity.hpp>
#include <llmkit/decode/verify_drafts.hpp>
#include <llmkit/sampling.hpp>
#include <variant>

#include "backend/dispatch.hpp"

namespace llmkit_test::calls {

using f32 = float;
using f16 = __half;
using bf16 = __nv_bfloat16;

// Each operation's `run` returns false if the call is not its own.

struct sample {
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& some_call, auto /*score*/) {
    const auto* call = std::get_if<sample_call>(&some_call);
    if (call == nullptr) return false;
    lk::sample(on, chain, input, call->noise, call->out);
    return true;
  }
};

/// Writes scores of the input's type.
struct apply_in_kind {
  template <class Out>
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& some_call, Out /*score*/) {
    const auto* call = std::get_if<apply_call>(&some_call);
    const auto* out = call == nullptr ? nullptr : std::get_if<lk::row_span<Out>>(&call->out);
    if (out == nullptr) return false;
    if (call->noise) {
      lk::apply(on, chain, input, *call->noise, *out);
    } else {
      lk::apply(on, chain, input, *out);
    }
    return true;
  }
};

/// Writes floats.
struct apply {
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& call, auto /*score*/) {
    return apply_in_kind::run(on, chain, input, call, float{});
  }
};

struct score_tokens {
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& some_call, auto /*score*/) {
    const auto* call = std::get_if<score_call>(&some_call);
    if (call == nullptr) return false;
    const auto score = [&](const auto& tokens) {
      if (call->noise) {
        lk::score_tokens(on, chain, input, *call->noise, tokens, call->out);
      } else {
        lk::score_tokens(on, chain, input, tokens, call->out);
      }
    };
    std::visit(score, call->tokens);
    return true;
  }
};

struct score_lists {
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& some_call, auto /*score*/) {
    const auto* call = std::get_if<score_list_call>(&some_call);
    if (call == nullptr) return false;
    lk::score_tokens(on, chain, input, call->noise, call->tokens, call->out);
    return true;
  }
};

struct route {
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& some_call, auto /*score*/) {
    const auto* call = std::get_if<route_call>(&some_call);
    if (call == nullptr) return false;
    if (call->noise) {
      lk::route(on, chain, input, *call->noise, call->out);
    } else {
      lk::route(on, chain, input, call->out);
    }
    return true;
  }
};

/// Takes rows of one width, as part of their type. That compiles one kernel, not six.
template <int Experts>
struct route_among {
  template <class Score>
  static bool run(auto& on, const auto& chain, const lk::row_span<Score>& rows, const any_call& call, Score score) {
    return rows.extent(1) == Experts && route::run(on, chain, fixed(rows), call, score);
  }

  template <class View>
  static bool run(auto& on, const auto& chain, const lk::detail::padded_view<View>& rows, const any_call& call,
                  auto score) {
    using padded = lk::detail::padded_view<decltype(fixed(rows.view))>;
    return rows.view.extent(1) == Experts &&
           route::run(on, chain, padded{fixed(rows.view), rows.live_rows}, call, score);
  }

  template <class Score>
  static auto fixed(const lk::row_span<Score>& rows) {
    return lk::rows<Experts>(rows.data_handle(), rows.extent(0), rows.stride(0));
  }
};

/// Pooling compiles the kernels for floats too, so it is optional.
template <bool Pools>
struct select_with {
  static bool run(auto& on, const auto& chain, const auto& input, const any_call& some_call, auto /*score*/) {
    const auto* call = std::get_if<select_call>(&some_call);
    if (call == nullptr) return false;
    const auto select_from = [&](const auto& source) {
      if (call->noise) {
        lk::select(on, chain, source, *call->noise, call->out);
      } else {
        lk::select(on, chain, source, call->out);
      }
    };
    if (const auto* bounds = std::get_if<window_call>(&call->source)) {
      select_from(lk::windows(input, bounds->starts, bounds->lengths));
    } else if (const auto* by = std::get_if<lk::pool>(&call->source)) {
      if constexpr (Pools) select_from(lk::pooled(input, *by));
      return Pools;
    } else {
      select_from(input);
    }
    return true;
  }
};

using select = select_with<true>;
using select_unpooled = select_with<false>;

/// The draft's plain logits are bfloat16, so that the two types differ.
struct verify {
  static bool run(auto& on, const auto& chain, const auto& logits, const any_call& some_call) {
    const auto* call = std::get_if<verify_call>(&some_call);
    if (call == nullptr) return false;
    const auto& [drafts, draft_logits, seed, state, of_tree, drafter, options, parents] = *call;
    const lk::draft_outputs out{of_tree.accepted, of_tree.next, of_tree.status};
    if (parents) {
      lk::verify_tree(on, chain, logits, {.tokens = drafts, .parents = *parents}, seed, state, of_tree);
    } else if (drafter) {
      const lk::drafter source{lk::chain(drafter->chain), drafter->logits, drafter->noise};
      lk::verify_by_rejection(on, chain, logits, drafts, source, seed, state, out, options);
    } else if (draft_logits) {
      lk::verify_by_rejection(on, chain, logits, drafts, *draft_logits, seed, state, out, options);
    } else {
      lk::verify_by_matching(on, chain, logits, drafts, seed, state, out);
    }
    return true;
  }
};

struct perplexity {
  static bool run(auto& on, const auto& chain, const auto& logits, const any_call& some_call) {
    const auto* call = std::get_if<perplexity_call>(&some_call);
    if (call == nullptr) return false;
    const auto add = [&]<class Mask>(const auto& labels, [[maybe_unused]] const Mask& mask) {
      if constexpr (std::same_as<Mask, std::monostate>) {
        lk::add_to_perplexity(on, chain, logits, labels, call->sum);
      } else {
        lk::add_to_perplexity(on, chain, logits, labels, mask, call->sum);
      }
    };
    std::visit(add, call->labels, call->mask);
    return true;
  }
};

/// For an operation that takes no `first_rows`.
template <class Operation>
struct unpadded {
  template <class Input>
  static bool run([[maybe_unused]] auto& on, [[maybe_unused]] const auto& chain, [[maybe_unused]] const Input& input,
                  [[maybe_unused]] const any_call& call, auto /*score*/) {
    if constexpr (lk::detail::matrix_view<Input>) {
      return Operation::run(on, chain, input, call);
    } else {
      return false;
    }
  }
};

/// Compiles the operations for one place, chain and type of score, and offers them to that place's backend.
template <class On, class Chain, class Score, class... Operations>
class compiled {
 public:
  compiled() { compiled_calls<On>().push_back(run); }

 private:
  static bool run(On& on, const any_chain& some_chain, const any_input& input, const any_call& call) {
    const auto* chain = std::get_if<Chain>(&some_chain);
    const auto* view = std::get_if<lk::row_span<Score>>(&input.scores);
    if (chain == nullptr || view == nullptr) return false;
    const auto run_on = [&](const auto& rows) { return (Operations::run(on, *chain, rows, call, Score{}) || ...); };
    if (const auto* count = std::get_if<const std::int32_t*>(&input.first_rows))
      return run_on(lk::first_rows(*view, *count));
    if (const auto* count = std::get_if<const std::int64_t*>(&input.first_rows))
      return run_on(lk::first_rows(*view, *count));
    return run_on(*view);
  }
};

}  // namespace llmkit_test::calls
