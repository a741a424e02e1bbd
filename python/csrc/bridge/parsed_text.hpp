// Chains that are parsed once. Each call copies one, and writes its own values over the `$names`.
#pragma once

#include <cstddef>
#include <llmkit/text/parsed_chain.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bridge/forms.hpp"

namespace llmkit_torch {

/// What the parser must know of a name's value.
enum class value_kind : char { unbound, unknown, counts, yes, no, other };

class parsed_text {
 public:
  /// The stages' arguments that are one `$name` in one form.
  struct site {
    std::size_t name = 0;
    void (*write)(std::byte* chain, std::span<const std::size_t> offsets, const argument& value,
                  const indexing& rows) = nullptr;
    std::vector<std::size_t> offsets = {};
  };

  struct variant {
    std::string kinds;  ///< A `value_kind` for each name.
    device where;       ///< Of the lists that the text spells out.
    lk::parsed_chain parsed;
    std::vector<site> sites;
  };

  /// The one for this text, from a cache.
  static std::shared_ptr<parsed_text> of(std::string_view text);

  explicit parsed_text(std::string_view text);

  /// The distinct words that follow a `$`, each as Python's `str`.
  [[nodiscard]] std::span<const reference> keys() const { return keys_; }
  [[nodiscard]] std::string_view name(std::size_t index) const { return names_[index]; }

  /// Parses it for these kinds of value on the call's device, unless that has been done.
  std::shared_ptr<const variant> parsed_for(const std::string& kinds, const call& caller);

 private:
  [[nodiscard]] std::shared_ptr<const variant> parse(const std::string& kinds, const call& caller) const;

  std::string text_;
  bool has_lists_;
  bool is_in_graph_ = false;  ///< A graph points at its lists, so the cache keeps it for good.
  std::vector<std::string> names_;
  std::vector<reference> keys_;
  std::vector<std::shared_ptr<const variant>> variants_;
};

}  // namespace llmkit_torch
