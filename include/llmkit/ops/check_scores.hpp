// Checks the outputs that `sample` and `score_tokens` share.
#pragma once

#include <llmkit/core/token_outputs.hpp>
#include <llmkit/ops/call_checker.hpp>
#include <string_view>

namespace llmkit::detail {

inline void check_score_outputs(call_checker& call, const score_outputs& out) {
  const auto may_list = [&](std::string_view name, const auto& table) {
    if (table.width() > max_top) refuse(name, " has width ", table.width(), "; it must be at most ", max_top);
    call.may_write(name, table);
  };
  if (out.top_ids.given() && out.top_logprobs.given() && out.top_ids.width() != out.top_logprobs.width()) {
    refuse("top_logprobs has width ", out.top_logprobs.width(), "; it must have ", out.top_ids.width(),
           ", as top_ids has");
  }
  call.may_write("logprobs", out.logprobs);
  call.may_write("ranks", out.ranks);
  may_list("top_ids", out.top_ids);
  may_list("top_logprobs", out.top_logprobs);
  call.may_write("status", out.status);
  call.may_write("entropy", out.entropy);
}

/// For an output with a column for each of a row's `tokens`.
template <class Array>
void check_list_output(call_checker& call, std::string_view name, const output_table<Array>& table,
                       const id_list& tokens) {
  if (table.given() && table.width() != tokens.width()) {
    refuse(name, " has width ", table.width(), "; it must have ", tokens.width(), ", one for each of a row's tokens");
  }
  call.may_write(name, table);
}

}  // namespace llmkit::detail
