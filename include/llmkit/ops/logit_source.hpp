// Where `sample`, `apply` and `score_tokens` get their logits: from a matrix, or from something that computes them.
#pragma once

#include <concepts>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_job.hpp>
#include <string_view>

namespace llmkit::detail {

/// `run<operation>(on, chain, job)` runs an operation's job on the logits, after the call's checks. `is_compiled<On,
/// operation, Chain>` says whether it then runs in `llmkit::compiled`.
template <class Source>
concept logit_source = requires(const Source& source, call_checker& call, std::string_view name, region memory) {
  { source.count() } -> std::same_as<int>;
  { source.width() } -> std::same_as<int>;
  { source.live_rows } -> std::convertible_to<param<int>>;
  { source.lies_in(memory) } -> std::same_as<bool>;  // whether the logits are just that memory
  source.claim(call, name);                          // names the memory that it uses
};

template <class T>
struct stored_logits : batch<T> {
  template <class On, operation Operation, class Chain>
  static constexpr bool is_compiled = runs_compiled<On, Operation, Chain, T>;

  [[nodiscard]] int count() const { return this->scores.count; }
  [[nodiscard]] int width() const { return this->scores.width; }
  [[nodiscard]] bool lies_in(const region& memory) const { return memory.is_same_as(this->scores.memory()); }

  void claim(call_checker& call, std::string_view name) const { call.reads(name, this->scores); }

  template <operation Operation, class On, class Chain, class Job>
  void run(On& on, const Chain& chain, const Job& job) const {
    run_job<Operation>(on, chain, static_cast<const batch<T>&>(*this), job);
  }
};

template <class Logits>
concept logits_like = batch_view<Logits> || logit_source<Logits>;

template <logits_like Logits>
auto as_logits([[maybe_unused]] std::string_view name, const Logits& logits) {
  if constexpr (logit_source<Logits>) {
    return logits;
  } else {
    const auto input = as_batch(name, logits);
    return stored_logits<typename decltype(input)::score>{input};
  }
}

/// Starts the checks of a call. An output that `overwrites` the logits is claimed in their place.
template <class On, logit_source Source>
call_checker check_logits(const On& on, std::string_view name, const Source& source,
                          const region* overwrites = nullptr) {
  call_checker call(on, source.count(), source.width());
  if (overwrites == nullptr || !source.lies_in(*overwrites)) source.claim(call, name);
  call.arguments().require("first_rows: count", source.live_rows);
  return call;
}

}  // namespace llmkit::detail
