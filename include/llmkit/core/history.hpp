// The tokens that each row has seen so far.
#pragma once

#include <cstdint>
#include <llmkit/core/config.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/param.hpp>

namespace llmkit {

/// Points at the caller's table of tokens: for each row its prompt, and then what it has generated.
struct history {
  id_list tokens = {};
  param<int> length = INT32_MAX;  ///< The tokens in use. It is clamped to the table's width.
  param<int> prompt_length = {};  ///< Required by the stages that tell the prompt from what follows it.

  /// The row's tokens, oldest first. They are not `given` if its slot or its length is negative.
  [[nodiscard]] LLMKIT_HOST_DEVICE id_view operator[](int row) const {
    const int used = length.value_or(row, -1);
    const id_view all = tokens[row];
    return used >= 0 ? all.first(used) : id_view();
  }

  /// A row's tokens after its prompt.
  [[nodiscard]] LLMKIT_HOST_DEVICE id_view generated(int row) const {
    const int prompt = prompt_length[row];
    const id_view all = (*this)[row];
    return prompt > 0 ? all.last(all.size() - prompt) : all;
  }

  bool operator==(const history&) const = default;
};

}  // namespace llmkit
