// A chain from text, together with the lists that the text spells out.
#pragma once

#include <concepts>
#include <llmkit/runtime/place_memory.hpp>
#include <llmkit/text/parse.hpp>
#include <llmkit/text/print.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace llmkit {

namespace detail::text {
struct parsed_access;
}  // namespace detail::text

/// Owns the lists that its chain points at. They keep their addresses when it is moved, and copies share them.
class parsed_chain {
 public:
  /// An empty chain.
  parsed_chain() = default;

  /// Reads text as `parse_chain` does, and also lists such as `ban([2, 7])`, which it puts into the memory of `on`.
  ///
  /// If there are any, a `gpu` allocates once and waits for its stream. So make it outside a capture, and keep it for
  /// as long as calls or graphs may run its chain.
  template <detail::place On, class Stages = detail::built_in_stages>
  parsed_chain(On&& on, std::string_view text, const bindings& names = {}) {
    detail::text::literal_lists lists;
    chain_ = detail::text::read_chain<Stages>(text, {names, &lists});
    if (!lists.words.empty()) {
      const auto memory = std::make_shared<detail::place_words<std::remove_cvref_t<On>>>(on, lists.words.size());
      memory->write(lists.words);
      memory_ = memory;
      lists = {.home = memory->data()};
      chain_ = detail::text::read_chain<Stages>(text, {names, &lists});
    }
    spellings_ = std::move(lists.spellings);
  }

  [[nodiscard]] const dynamic_chain& chain() const& { return chain_; }

  // A temporary would take the lists with it.
  void chain() const&& = delete;

 private:
  friend struct detail::text::parsed_access;

  std::shared_ptr<const void> memory_;
  std::vector<detail::text::binding> spellings_;
  dynamic_chain chain_;
};

struct detail::text::parsed_access {
  static const std::vector<binding>& spellings(const parsed_chain& parsed) { return parsed.spellings_; }
};

/// Prints the chain with its own lists spelled out.
template <std::same_as<parsed_chain> Parsed>
[[nodiscard]] std::string to_string(const Parsed& parsed, bindings names = {}) {
  auto& entries = detail::text::binding_access::entries(names);
  const auto& own = detail::text::parsed_access::spellings(parsed);
  entries.insert(entries.end(), own.begin(), own.end());
  return llmkit::to_string(parsed.chain(), names);
}

}  // namespace llmkit
