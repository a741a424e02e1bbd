// A chain's text and the values that it names, as a chain that llmkit runs.
#pragma once

#include <cstdint>
#include <llmkit/stages/row_chains.hpp>
#include <memory>
#include <optional>

#include "bridge/forms.hpp"

namespace llmkit_torch {

class bound_chain {
 public:
  /// From `(text, bindings, own)`, where `own` is None or `(table, slots, max_touches, text_after)` for a chain that
  /// differs by row. Read a tensor of the call first, so that its device is known.
  bound_chain(const argument& source, std::int64_t rows);

  /// Calls `work` with the chain, in one of two types.
  template <class Work>
  void visit(Work work) const {
    if (own_) return work(lk::chain(shared_, own_->chains, own_->after));
    work(shared_);
  }

  /// For where no chain of a row's own can stand.
  [[nodiscard]] const lk::dynamic_chain& plain(std::string_view where) const;

  /// Owns the lists that the text spells out.
  [[nodiscard]] const std::shared_ptr<const void>& lists() const { return lists_; }

 private:
  struct own_part {
    lk::row_chains chains;
    lk::dynamic_chain after;
    std::shared_ptr<const void> lists;
  };

  lk::dynamic_chain shared_;
  std::shared_ptr<const void> lists_;
  std::unique_ptr<own_part> own_;
};

/// Parses the text, and refuses a binding that it does not name. Returns all its names, bound or not.
reference check_chain(const argument& text, PyObject* bindings);

}  // namespace llmkit_torch
