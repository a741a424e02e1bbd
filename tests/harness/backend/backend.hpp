// A place to run operations, behind virtual calls: test bodies compile once, and so does each kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <llmkit/sampling.hpp>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <variant>

#include "backend/any_chain.hpp"
#include "backend/any_views.hpp"
#include "backend/decode_calls.hpp"
#include "backend/expert_calls.hpp"
#include "backend/index_calls.hpp"

namespace llmkit_test {

/// What a program returns when it cannot run on this machine. CTest reports it as skipped.
inline constexpr int exit_skipped = 77;

struct any_input {
  any_matrix scores;
  std::variant<std::monostate, const std::int32_t*, const std::int64_t*> first_rows = {};
};

struct sample_call {
  lk::rng noise = {};
  lk::sample_outputs out = {};
};

struct apply_call {
  std::optional<lk::rng> noise = {};
  any_matrix out = {};
};

struct score_call {
  std::optional<lk::rng> noise = {};
  any_ids tokens = {};
  lk::score_outputs out = {};
};

struct score_list_call {
  lk::rng noise = {};
  lk::id_list tokens = {};
  lk::score_list_outputs out = {};
};

struct route_call {
  std::optional<lk::rng> noise = {};
  lk::route_outputs out = {};
};

struct window_call {
  lk::param<int> starts;
  lk::param<int> lengths;
};

/// What `select` makes of its input.
using any_source = std::variant<std::monostate, window_call, lk::pool>;

struct select_call {
  std::optional<lk::rng> noise = {};
  any_source source = {};
  lk::index_outputs out = {};
};

/// An operation, with its arguments but for the chain and the input.
using any_call = std::variant<sample_call, apply_call, score_call, score_list_call, route_call, select_call,
                              verify_call, perplexity_call>;

/// Only some mixes of types are compiled for a backend. In place of another, it runs the call on the same values as
/// floats, or else with its dynamic chain as part of a mixed one. If neither is compiled, it throws `std::logic_error`.
class backend {
 public:
  virtual ~backend() = default;

  /// Memory that operations can reach, aligned to at least 16 bytes.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;

  /// Copies in either direction, after the operations so far, and waits until it is done.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;

  void sample(const any_chain& chain, const any_input& logits, const lk::rng& noise, const lk::sample_outputs& out) {
    run(chain, logits, sample_call{noise, out});
  }

  void apply(const any_chain& chain, const any_input& in, const any_matrix& out,
             const std::optional<lk::rng>& noise = {}) {
    run(chain, in, apply_call{noise, out});
  }

  void score_tokens(const any_chain& chain, const any_input& logits, const any_ids& tokens,
                    const lk::score_outputs& out, const std::optional<lk::rng>& noise = {}) {
    run(chain, logits, score_call{noise, tokens, out});
  }

  void score_lists(const any_chain& chain, const any_input& logits, const score_list_call& call) {
    run(chain, logits, call);
  }

  void route(const any_chain& chain, const any_input& logits, const lk::route_outputs& out,
             const std::optional<lk::rng>& noise = {}) {
    run(chain, logits, route_call{noise, out});
  }

  void select(const any_chain& chain, const any_input& input, const lk::index_outputs& out,
              const any_source& source = {}, const std::optional<lk::rng>& noise = {}) {
    run(chain, input, select_call{noise, source, out});
  }

  void verify(const any_chain& chain, const any_matrix& logits, const verify_call& call) { run(chain, {logits}, call); }

  void add_to_perplexity(const any_chain& chain, const any_matrix& logits, const perplexity_call& call) {
    run(chain, {logits}, call);
  }

  virtual void call(const expert_call& operation) = 0;
  virtual void call(const index_call& operation) = 0;
  virtual void call(const decode_call& operation) = 0;

  /// Whether the operations were compiled with `--use_fast_math`.
  [[nodiscard]] virtual bool has_fast_math() const { return false; }

  /// Whether the host's checks can read the arguments' memory.
  [[nodiscard]] virtual bool checks_memory() const { return false; }

  /// How many calls it has run on floats in place of 16-bit scores.
  [[nodiscard]] int widened_calls() const { return widened_calls_; }

  /// Of the whole device, by any process.
  [[nodiscard]] virtual std::int64_t device_bytes_in_use() const { return 0; }

 private:
  friend class guarded_backend;

  /// From now on it works in memory from `lender`, of the size that these arguments ask for, if its place can.
  virtual void take_scratch(backend& /*lender*/, const any_chain& /*chain*/, const any_input& /*input*/,
                            const any_call& /*call*/) {}

  void run(const any_chain& chain, const any_input& input, const any_call& call);

  /// Returns false if the call is not compiled for these types.
  virtual bool try_run(const any_chain& chain, const any_input& input, const any_call& call) = 0;

  int widened_calls_ = 0;
};

class host_backend : public backend {
 public:
  std::shared_ptr<void> allocate(std::size_t bytes) override {
    return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
  }

  void copy(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
};

std::unique_ptr<backend> make_cpu_backend();

}  // namespace llmkit_test
