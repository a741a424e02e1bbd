// The operators in `torch.ops.llmkit`.
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "launch.hpp"
#include "named_tensors.hpp"
#include "read_chain.hpp"

namespace llmkit_torch {
namespace {

using at::Tensor;
using name_list = std::vector<std::string>;

/// A new tensor on the device of the scores.
template <class T>
struct output {
  Tensor tensor;

  output(const named_tensors& given, at::IntArrayRef shape)
      : tensor(at::empty(shape, given.scores().tensor.options().dtype<T>())) {}

  [[nodiscard]] T* data() const { return tensor.mutable_data_ptr<T>(); }
  [[nodiscard]] auto table() const { return lk::rows(data(), tensor.size(0), tensor.size(1)); }
};

struct status_output : output<std::int32_t> {
  explicit status_output(const named_tensors& given) : output(given, {given.rows()}) {}

  [[nodiscard]] lk::row_status* flags() const { return reinterpret_cast<lk::row_status*>(data()); }
};

void require_range(std::string_view name, std::int64_t value, std::int64_t least, std::int64_t most) {
  require(value >= least && value <= most, name, " is ", value, "; it must be ", least, " to ", most);
}

/// What `score_tokens` returns. `sample` may leave some of it out, and those tensors are then empty.
struct score_tensors {
  output<float> logprobs;
  output<std::int64_t> ranks;
  output<std::int64_t> top_ids;
  output<float> top_logprobs;
  status_output status;

  score_tensors(const named_tensors& given, bool has_logprobs, std::optional<std::int64_t> top)
      : logprobs(given, {has_logprobs ? given.rows() : 0}),
        ranks(given, {top ? given.rows() : 0}),
        top_ids(given, {given.rows(), checked(top)}),
        top_logprobs(given, {given.rows(), checked(top)}),
        status(given) {}

 private:
  static std::int64_t checked(std::optional<std::int64_t> top) {
    require_range("top", top.value_or(0), 0, lk::max_top);
    return top.value_or(0);
  }
};

using step_number = std::optional<std::int64_t>;

/// A tensor `seed` or `step` overrides the number.
struct noise_numbers {
  std::int64_t seed = 0;
  step_number step;
  bool same_on_replay = false;
};

/// Takes the tensors that all operators share, and runs the call.
template <class Call>
void finish(named_tensors& given, std::string_view chain, const noise_numbers& noise, const Call& call) {
  const argument& scores = given.scores();
  if (const argument* count = given.take("live_rows")) count->require_shape(count->tensor.dim() == 0, "[]");
  try {
    const inputs in{.scores = scores.tensor.const_data_ptr(),
                    .rows = given.rows(),
                    .width = scores.tensor.size(1),
                    .stride = scores.row_stride(),
                    .live_rows = given.take_integers<int>("live_rows", INT32_MAX),
                    .noise = {.seed = given.take_integers<std::uint64_t>("seed", noise.seed),
                              .step = given.take_integers<std::uint64_t>(
                                  "step", noise.step ? *noise.step : lk::param<std::uint64_t>()),
                              .same_on_replay = noise.same_on_replay},
                    .chain = read_chain(chain, given)};
    launch(scores, in, call);
  } catch (const lk::usage_error& error) {
    C10_THROW_ERROR(ValueError, error.what());
  }
}

auto sample(const Tensor& logits, std::string_view chain, const name_list& names, at::TensorList tensors,
            at::TensorList states, std::int64_t seed, step_number step, bool same_on_replay, bool return_logprobs,
            std::optional<std::int64_t> top, bool raw) {
  named_tensors given({"logits", logits}, names, tensors, states);
  const output<std::int64_t> tokens(given, {given.rows()});
  const score_tensors scores(given, return_logprobs, top);
  sample_call call{{.tokens = tokens.data(), .status = scores.status.flags(), .raw = raw}};
  if (return_logprobs) call.out.logprobs = scores.logprobs.data();
  if (top) {
    call.out.ranks = scores.ranks.data();
    call.out.top_ids = scores.top_ids.table();
    call.out.top_logprobs = scores.top_logprobs.table();
  }

  for (const Tensor& state : states) state.unsafeGetTensorImpl()->bump_version();  // as any in-place operator does
  finish(given, chain, {seed, step, same_on_replay}, call);
  return std::tuple(tokens.tensor, scores.logprobs.tensor, scores.ranks.tensor, scores.top_ids.tensor,
                    scores.top_logprobs.tensor, scores.status.tensor);
}

auto score_tokens(const Tensor& logits, std::string_view chain, const name_list& names, at::TensorList tensors,
                  at::TensorList states, std::int64_t seed, step_number step, bool same_on_replay, const Tensor& tokens,
                  std::int64_t top) {
  named_tensors given({"logits", logits}, names, tensors, states);
  const argument asked = given.readable("tokens", tokens);
  asked.require_vector(given.rows());
  const Tensor wide_tokens = asked.with_integer_type([&](auto) { return asked.tensor.to(at::kLong); });
  const auto [logprobs, ranks, top_ids, top_logprobs, status] = score_tensors(given, true, top);

  finish(given, chain, {seed, step, same_on_replay},
         score_call{wide_tokens.const_data_ptr<std::int64_t>(),
                    {.logprobs = logprobs.data(),
                     .ranks = ranks.data(),
                     .top_ids = top_ids.table(),
                     .top_logprobs = top_logprobs.table(),
                     .status = status.flags()}});
  return std::tuple(logprobs.tensor, ranks.tensor, top_ids.tensor, top_logprobs.tensor, status.tensor);
}

auto route(const Tensor& logits, std::string_view chain, const name_list& names, at::TensorList tensors,
           at::TensorList states, std::int64_t seed, step_number step, bool same_on_replay, std::int64_t k,
           std::int64_t shared, double shared_weight) {
  named_tensors given({"logits", logits}, names, tensors, states);
  require_range("k", k, 1, lk::max_top);
  require_range("shared", shared, 0, lk::max_top);

  const output<std::int32_t> ids(given, {given.rows(), k + shared});
  const output<float> weights(given, {given.rows(), k + shared});
  const status_output status(given);

  finish(given, chain, {seed, step, same_on_replay},
         route_call{{.ids = ids.table(),
                     .weights = weights.table(),
                     .status = status.flags(),
                     .shared = {.count = static_cast<int>(shared), .weight = static_cast<float>(shared_weight)}}});
  return std::tuple(ids.tensor, weights.tensor, status.tensor);
}

lk::page_table take_pages(named_tensors& given, std::int64_t page_size) {
  const argument* table = given.take("pages");
  if (table == nullptr) {
    require(page_size == 0, "page_size is ", page_size, ", but there are no pages");
    return {};
  }
  require_range("page_size", page_size, 1, INT32_MAX);
  const argument* slots = given.take("pages", ".slots");
  return table->with_integer_type([&]<class T>(T) {
    return lk::page_table{.table = rows_of<T>(*table, slots, given.rows()), .size = static_cast<int>(page_size)};
  });
}

auto select(const Tensor& scores, std::string_view chain, const name_list& names, at::TensorList tensors,
            at::TensorList states, std::int64_t seed, step_number step, bool same_on_replay, std::int64_t capacity,
            bool by_rank, std::int64_t page_size, bool return_scores) {
  named_tensors given({"scores", scores}, names, tensors, states);
  require_range("capacity", capacity, 0, lk::max_width);

  const output<std::int32_t> ids(given, {given.rows(), capacity});
  const output<float> listed(given, {given.rows(), return_scores ? capacity : 0});
  const output<std::int32_t> counts(given, {given.rows()});
  const status_output status(given);

  select_call call{.starts = given.take_integers<int>("starts", 0),
                   .lengths = given.take_integers<int>("lengths", INT32_MAX),
                   .out = {.ids = ids.table(),
                           .counts = counts.data(),
                           .status = status.flags(),
                           .order = by_rank ? lk::index_order::by_rank : lk::index_order::by_id,
                           .pages = take_pages(given, page_size)}};
  if (return_scores) call.out.scores = listed.table();
  finish(given, chain, {seed, step, same_on_replay}, call);
  return std::tuple(ids.tensor, listed.tensor, counts.tensor, status.tensor);
}

}  // namespace

// A SymInt may change from call to call without making torch.compile start again.
TORCH_LIBRARY(llmkit, library) {
  library.set_python_module("llmkit_torch._library");
  const auto define = [&](const char* name, auto kernel, const std::string& signature) {
    library.def(c10::str(name, signature).c_str(), {at::Tag::pt2_compliant_tag});
    // One kernel takes every kind of tensor, so that it can say which argument is of the wrong kind.
    library.impl(name, torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::Autograd, torch::autograd::autogradNotImplementedFallback()));
  };
  const auto schema = [](const char* input, const char* states, const char* own, int results) {
    std::string text = c10::str("(Tensor ", input, ", str chain, str[] names, Tensor[] tensors, ", states,
                                " states, SymInt seed, SymInt? step, bool same_on_replay, ", own, ") -> (Tensor");
    for (int result = 1; result < results; ++result) text += ", Tensor";
    return text + ")";
  };
  define("sample", &sample, schema("logits", "Tensor(a!)[]", "bool return_logprobs, SymInt? top, bool raw", 6));
  define("score_tokens", &score_tokens, schema("logits", "Tensor[]", "Tensor tokens, SymInt top", 5));
  define("route", &route, schema("logits", "Tensor[]", "SymInt k, SymInt shared, float shared_weight", 3));
  define("select", &select,
         schema("scores", "Tensor[]", "SymInt capacity, bool by_rank, SymInt page_size, bool return_scores", 4));
}

}  // namespace llmkit_torch
