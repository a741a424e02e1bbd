// An LM head with a 6-bit copy, which gives the operations their logits from hidden states.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <llmkit/head/run.hpp>
#include <llmkit/ops/logit_source.hpp>
#include <memory>
#include <optional>
#include <random>
#include <string_view>
#include <type_traits>

namespace llmkit {

struct head_options {
  detail::token_bias bias = {};  ///< A value of any score type for each token. Calls read it where it lies.
  /// Of the copy's random offsets; left out, a fresh one. It decides no result.
  std::optional<std::uint64_t> seed = {};
};

struct head_outputs {
  /// For each row, how many of its logits were computed exactly: the whole vocabulary if it was computed in full.
  detail::output_array<int> rescored = {};
};

namespace detail {

inline head_shape checked_head_shape(std::int64_t vocab, std::int64_t depth) {
  if (vocab < 1 || vocab > max_width) refuse("lm_head: weights has ", vocab, " rows; it must have 1 to ", max_width);
  if (depth < 1 || depth > max_depth) refuse("lm_head: weights has depth ", depth, "; it must be 1 to ", max_depth);
  return {static_cast<int>(vocab), static_cast<int>(depth)};
}

/// The copy starts on a cache line, wherever its memory does.
inline constexpr std::size_t copy_alignment = 128;

inline constexpr int host_device = -1;

template <class On>
int device_of([[maybe_unused]] const On& on) {
  if constexpr (std::same_as<On, gpu>) {
    return executor<gpu>::device(on);
  } else {
    return host_device;
  }
}

/// An `lm_head`, but for the memory that it owns.
template <class T>
struct head_view {
  head_weights<T> weights;
  head_copy copy;
  region copy_memory;
  int device = host_device;

  [[nodiscard]] region memory() const { return copy_memory; }

  void claim_weights(call_checker& call) const {
    call.reads("lm_head: weights", weights, copy.vocab);
    if (weights.bias.given()) call.reads("lm_head: bias", weights.bias, copy.vocab);
  }

  template <class On>
  void require_place(const On& on) const {
    const auto name = [](int own) { return own == host_device ? std::string("the cpu") : text_of("device ", own); };
    if (device != device_of(on))
      refuse("the lm_head was made on ", name(device), ", and cannot run on ", name(device_of(on)));
  }
};

template <class T>
struct head_logits {
  /// A draw has kernels of its own. The other operations run on the logits as on any floats.
  template <class On, operation Operation, class Chain>
  static constexpr bool is_compiled = Operation != operation::sample && runs_compiled<On, Operation, Chain, float>;

  head_view<T> head;
  any_scores<const void> hidden;
  region hidden_memory;
  param<int> live_rows;
  output_array<int> rescored;

  [[nodiscard]] int count() const { return static_cast<int>(hidden_memory.count); }
  [[nodiscard]] int width() const { return head.copy.vocab; }
  [[nodiscard]] region memory() const { return hidden_memory; }
  [[nodiscard]] static bool lies_in(const region& /*memory*/) { return false; }

  void claim(call_checker& call, std::string_view /*name*/) const {
    call.reads("the hidden states", *this);
    head.claim_weights(call);
    call.reads("lm_head: memory", head, head.copy_memory.count);
    call.may_write("rescored", rescored);
  }

  template <operation Operation, class On, class Chain, class Job>
  void run(On& on, const Chain& chain, const Job& job) const {
    head.require_place(on);
    if (count() == 0) return;
    const head_input<T> input{head.weights, head.copy, hidden, count(), live_rows, rescored};
    if constexpr (Operation == operation::sample) {
      head_run(on, chain, input).draw(job);
    } else {
      head_run(on, chain, input).template run_on_all<Operation>(job);
    }
  }
};

}  // namespace detail

/// The memory that an `lm_head` of this size takes beside its weights.
inline std::size_t lm_head_bytes(std::int64_t vocab, std::int64_t depth) {
  return detail::measure<detail::head_copy>(true, detail::checked_head_shape(vocab, depth)) + detail::copy_alignment;
}

/// Points at the weights of an LM head, a row for each token, and has a 6-bit copy of them. `head(hidden)` stands for
/// the logits in `sample`, `apply` and `score_tokens`, on the kind of place and the device where the head was made.
template <detail::score_type T>
class lm_head {
 public:
  /// Allocates the copy, and waits until it is made.
  template <detail::place On, detail::matrix_view Weights>
  lm_head(On&& on, const Weights& weights, const head_options& options = {}) : lm_head(weights, options) {
    const std::size_t bytes = lm_head_bytes(vocab(), depth());
    check(on);
    if constexpr (std::same_as<std::remove_cvref_t<On>, gpu>) {
      if (detail::is_capturing(on.stream()))
        detail::refuse("lm_head allocates and waits, so it cannot be made while its stream is being captured");
      owned_ = {detail::allocate_on_device(bytes).release(), [](void* memory) { detail::device_free{}(memory); }};
      make_copy(on, owned_.get(), bytes);
      detail::wait_for_stream(on.stream());
    } else {
      owned_ = {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
      make_copy(on, owned_.get(), bytes);
    }
  }

  /// Makes the copy in the caller's memory, of `lm_head_bytes` or more. On a `gpu` it only enqueues that.
  template <detail::place On, detail::matrix_view Weights, detail::array_like Memory>
    requires detail::sized_array<std::remove_reference_t<Memory>>
  lm_head(On&& on, const Weights& weights, Memory&& memory, const head_options& options = {})
      : lm_head(weights, options) {
    const auto array = detail::as_array(memory);
    const std::size_t lent = static_cast<std::size_t>(array.size) * sizeof(*array.data);
    const std::size_t bytes = lm_head_bytes(vocab(), depth());
    if (lent < bytes) detail::refuse("lm_head: memory has ", lent, " bytes; it needs ", bytes);
    make_copy(on, array.data, bytes);
  }

  [[nodiscard]] int vocab() const { return view_.copy.vocab; }
  [[nodiscard]] int depth() const { return view_.copy.depth; }

  /// Makes the copy anew. Call it after every change to the weights. On a `gpu` it only enqueues kernels.
  template <detail::place On>
  void refresh(On&& on) {
    view_.require_place(on);
    check(on);
    detail::quantise(on, view_.weights, view_.copy, seed_);
  }

  /// The logits of a matrix of hidden states, of any score type, or of its `first_rows`.
  template <detail::batch_view Hidden>
  [[nodiscard]] detail::head_logits<T> operator()(const Hidden& hidden, const head_outputs& out = {}) const {
    const auto input = detail::as_batch("the hidden states", hidden);
    if (input.scores.width != depth())
      detail::refuse("the hidden states have depth ", input.scores.width, ", but the lm_head has ", depth());
    return {view_, input.scores, input.scores.memory(), input.live_rows, out.rescored};
  }

  /// The scratch that a `gpu` needs to run `chain` from this head on up to so many rows. It holds their logits.
  template <class Chain>
  [[nodiscard]] std::size_t scratch_bytes(const Chain& chain, std::int64_t rows) const {
    return detail::device_scratch::overhead + bytes_for(true, chain, rows);
  }

  /// After this, no call with this chain on up to so many rows allocates or synchronises.
  template <detail::place On, class Chain>
  void reserve(On& on, const Chain& chain, std::int64_t rows) const {
    view_.require_place(on);
    (void)detail::executor<On>::facts(on);  // which refuses a gpu whose device is not current
    detail::executor<On>::scratch(on, bytes_for(detail::has_warps<On>, chain, rows));
  }

 private:
  template <class Weights>
  lm_head(const Weights& weights, const head_options& options) : seed_(options.seed ? *options.seed : fresh_seed()) {
    static_cast<detail::head_shape&>(view_.copy) = detail::checked_head_shape(
        static_cast<std::int64_t>(weights.extent(0)), static_cast<std::int64_t>(weights.extent(1)));
    view_.weights = {detail::as_matrix<const T>("lm_head: weights", weights), options.bias};
  }

  static std::uint64_t fresh_seed() {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>()(source);
  }

  template <class On>
  void check(const On& on) const {
    detail::call_checker call(on, vocab(), depth());
    view_.claim_weights(call);
    call.writes("lm_head: memory", view_, view_.copy_memory.count);
  }

  template <class On>
  void make_copy(On& on, void* memory, std::size_t bytes) {
    view_.device = detail::device_of(on);
    view_.copy_memory = {memory, 1, static_cast<std::int64_t>(bytes)};
    void* aligned = std::align(detail::copy_alignment, bytes - detail::copy_alignment, memory, bytes);
    detail::scratch_arena arena(true, static_cast<std::byte*>(aligned));
    view_.copy = detail::head_copy(arena, {vocab(), depth()});
    refresh(on);
  }

  template <class Chain>
  [[nodiscard]] std::size_t bytes_for(bool is_gpu, const Chain& chain, std::int64_t rows) const {
    detail::check_shape("the batch", rows, vocab());
    return detail::measure<detail::head_rows>(is_gpu, detail::demand_of(chain), view_.copy, static_cast<int>(rows));
  }

  detail::head_view<T> view_;
  std::uint64_t seed_;
  std::unique_ptr<void, void (*)(void*)> owned_{nullptr, nullptr};
};

template <class On, detail::matrix_view Weights>
lm_head(On&&, const Weights&, const head_options& = {}) -> lm_head<typename Weights::value_type>;

template <class On, detail::matrix_view Weights, detail::array_like Memory>
lm_head(On&&, const Weights&, Memory&&, const head_options& = {}) -> lm_head<typename Weights::value_type>;

}  // namespace llmkit
