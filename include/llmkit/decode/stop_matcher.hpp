// Ends a stream of text at the first of some stop strings.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <llmkit/core/cxx20.hpp>
#include <llmkit/decode/stop_automaton.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace llmkit {
namespace detail {

/// How many bytes at the end of `text` begin a UTF-8 character that needs more. Invalid bytes wait for nothing.
constexpr std::size_t unfinished_bytes(std::string_view text) {
  for (std::size_t count = 1; count <= 3 && count <= text.size(); ++count) {
    const auto byte = static_cast<unsigned char>(text[text.size() - count]);
    if ((byte & 0xC0) == 0x80) continue;
    if (byte < 0xC2 || byte > 0xF4) return 0;
    const std::size_t needed = byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
    return count < needed ? count : 0;
  }
  return 0;
}

/// An element of a braced list of stops. A `string_view` would take `{"a", "b"}` for its two ends.
struct listed_stop {
  std::string_view text;

  template <std::convertible_to<std::string_view> Text>
  listed_stop(const Text& stop) : text(stop) {}

  operator std::string_view() const { return text; }
};

}  // namespace detail

struct stop_matcher_options {
  bool include_stop = false;  ///< Let the stop out too, after the text before it.
};

struct piece_options {
  /// Whether a stop that ends in this piece counts. One that only begins in it may still end the text later.
  bool may_stop = true;
};

/// Passes text through, piece by piece, until a stop occurs in it. The stop that ends first wins; of those, the
/// longest; then the first listed. Empty stops are ignored. The outcome never depends on how the text is cut into
/// pieces.
///
/// Copies share the compiled stops, so give each stream a copy. They may be on different threads.
class stop_matcher {
 public:
  template <class Strings>
    requires requires(Strings& stops) {
      { *std::begin(stops) } -> std::convertible_to<std::string_view>;
    }
  explicit stop_matcher(Strings&& stops, stop_matcher_options options = {})
      : automaton_(compile(stops)), options_(options) {}

  template <std::same_as<detail::listed_stop> Stop = detail::listed_stop>  // compiled only where it is used
  explicit stop_matcher(std::initializer_list<std::type_identity_t<Stop>> stops, stop_matcher_options options = {})
      : automaton_(compile(stops)), options_(options) {}

  /// Takes the next piece and returns the text that can be shown now, as a view that lasts until the next `feed`. It
  /// holds back the longest tail that begins a stop, or an unfinished UTF-8 character if that is longer. Once a stop
  /// has matched, it returns nothing.
  [[nodiscard]] std::string_view feed(std::string_view piece, piece_options options = {}) {
    if (stopped()) return {};
    make_room(piece.size());
    const detail::stop_automaton& automaton = *automaton_;
    state at = state_;
    char* end = buffer_.data() + held_end_;
    for (const char byte : piece) {
      *end++ = byte;  // for a token's few bytes, this is faster than a call to copy them
      at = automaton.next(at, byte);
      if (automaton.stop_at(at) == no_stop) continue;
      if (options.may_stop) {
        matched_ = automaton.stop_at(at);
        break;
      }
      at = automaton.open_tail(at);
    }
    state_ = at;
    held_end_ = static_cast<std::size_t>(end - buffer_.data());
    return let_out(held().size() - withheld());
  }

  /// Ends the text and returns what was still held back, as `feed` would. What is fed later does not continue it.
  [[nodiscard]] std::string_view flush() {
    if (stopped()) return {};
    state_ = detail::stop_automaton::start;
    return let_out(held().size());
  }

  [[nodiscard]] bool stopped() const { return matched_ != no_stop; }

  /// The place in the list of the stop that matched, if one has.
  [[nodiscard]] std::optional<std::size_t> matched_stop() const {
    return stopped() ? std::optional(matched_) : std::nullopt;
  }

 private:
  using state = detail::stop_automaton::state;
  static constexpr std::size_t no_stop = detail::stop_automaton::no_stop;

  static std::shared_ptr<const detail::stop_automaton> compile(auto& stops) {
    std::vector<std::string> copies;
    // NOLINTNEXTLINE(performance-inefficient-vector-operation): a range that is read once has no size to reserve.
    for (auto&& stop : stops) copies.emplace_back(std::string_view(stop));
    return std::make_shared<const detail::stop_automaton>(std::move(copies));
  }

  [[nodiscard]] std::string_view held() const { return {buffer_.data() + held_begin_, held_end_ - held_begin_}; }

  /// How much of the end of the held text is not to be let out.
  [[nodiscard]] std::size_t withheld() const {
    if (!stopped()) return std::max(automaton_->length_of(state_), detail::unfinished_bytes(held()));
    return options_.include_stop ? 0 : automaton_->stop(matched_).size();
  }

  std::string_view let_out(std::size_t size) {
    return {buffer_.data() + std::exchange(held_begin_, held_begin_ + size), size};
  }

  /// The held text moves only after as much again was fed, which keeps the time linear however long that text is.
  void make_room(std::size_t size) {
    constexpr std::size_t spare = 256;
    if (size <= buffer_.size() - held_end_) return;
    buffer_.erase(0, held_begin_);
    held_end_ -= std::exchange(held_begin_, 0);
    buffer_.resize(2 * held_end_ + size + spare);
  }

  std::shared_ptr<const detail::stop_automaton> automaton_;
  stop_matcher_options options_;
  state state_ = detail::stop_automaton::start;
  std::size_t matched_ = no_stop;
  std::string buffer_;
  std::size_t held_begin_ = 0;
  std::size_t held_end_ = 0;
};

}  // namespace llmkit
