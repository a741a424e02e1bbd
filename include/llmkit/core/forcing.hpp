// What a built-in stage that forces a token asks of the engine.
#pragma once

#include <concepts>
#include <llmkit/core/keys.hpp>
#include <llmkit/core/list.hpp>
#include <llmkit/core/stage.hpp>

namespace llmkit::detail {

/// Asks how many of `tokens` follow the latest `open`. There is no answer if a `close` ends where that does, or later.
struct open_span {
  id_view tokens;
  id_view open;
  id_view close;
};

/// A stage whose history is too long for the one thread that binds it. The whole team measures its `span(row)`, and
/// `given(span, length)` then takes the place of the bound stage. The length is -1 if there is no answer.
template <class Stage>
concept watches_span = requires(const Stage& stage, int row) {
  { stage.span(row) } -> std::same_as<open_span>;
};

/// For `adapt` to return. It removes all other entries; the engine turns it off if the row lacks this one.
struct only_id {
  static constexpr bool divides_plainly = true;

  int id = -1;

  [[nodiscard]] LLMKIT_HOST_DEVICE bool off(int /*row*/) const { return id < 0; }
  LLMKIT_HOST_DEVICE float operator()(float score, coord at) const { return at.id == id ? score : removed; }
};

}  // namespace llmkit::detail
