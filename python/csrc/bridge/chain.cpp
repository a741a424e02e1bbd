#include "bridge/chain.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "bridge/parsed_text.hpp"

namespace llmkit_torch {
namespace {

value_kind kind_of(const argument& value, value_kind if_unbound) {
  if (!value.given()) return if_unbound;
  if (PyBool_Check(value.object)) return value.object == Py_True ? value_kind::yes : value_kind::no;
  return value.is(python().token_counts) ? value_kind::counts : value_kind::other;
}

/// A text, and what a dict of bindings has for each of its names.
struct named_values {
  std::shared_ptr<parsed_text> text;
  std::vector<argument> values;
  std::string kinds;

  named_values(const argument& source, PyObject* bindings, value_kind if_unbound)
      : text(parsed_text::of(argument{source.owner, source.object, "chain"}.text())) {
    if (!PyDict_Check(bindings)) argument{source.owner, bindings, "bindings"}.refuse("a dict");
    values.reserve(text->keys().size());
    for (const reference& key : text->keys()) {
      PyObject* const value = PyDict_GetItem(bindings, key.get());
      values.push_back({source.owner, value != nullptr ? value : Py_None, text->name(values.size())});
      kinds += static_cast<char>(kind_of(values.back(), if_unbound));
    }
  }

  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::find(values, name, &argument::stem) != values.end();
  }

  /// Returns the owner of the lists that `chain` then points at.
  std::shared_ptr<const void> bind(lk::dynamic_chain& chain, const call& caller, std::int64_t rows) const {
    const auto variant = text->parsed_for(kinds, caller);
    chain = variant->parsed.chain();
    for (const parsed_text::site& site : variant->sites) {
      site.write(reinterpret_cast<std::byte*>(&chain), site.offsets, values[site.name], {rows});
    }
    return variant;
  }
};

/// A misspelt keyword would otherwise do nothing, silently.
template <class... Texts>
void require_all_used(PyObject* bindings, const Texts&... texts) {
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(bindings, &position, &key, &value) != 0;) {
    if (const std::string_view name = utf8_of(key); value != Py_None && !(texts.has(name) || ...)) {
      raise(PyExc_TypeError, name, " is not used: it is no argument of this operation, and no $", name,
            " in the chain reads it");
    }
  }
}

lk::row_chains row_chains_of(const argument& table, const argument& slots, const argument& touches, std::int64_t rows) {
  const indexing by_row = through(slots, {rows});
  tensor chains(table);
  chains.require_type(chains.holds<std::uint8_t>(), "uint8");
  chains.require_shape(chains.width() == sizeof(lk::dynamic_chain), "the width of a RowChains");
  if (!by_row.fits(chains.rows())) {
    raise(PyExc_ValueError, "there are ", chains.rows(), " chains, for ", rows, " rows");
  }
  return {{chains.vector<const lk::dynamic_chain>(), by_row.slots}, touches.integer()};
}

}  // namespace

bound_chain::bound_chain(const argument& source, std::int64_t rows) {
  const auto [text, bindings, own] = source.fields("text", "bindings", "own");
  const named_values first(text, bindings.object, value_kind::unbound);
  if (own.given()) {
    const auto [table, slots, max_touches, text_after] = own.fields("table", "slots", "max_touches", "text_after");
    const named_values last(text_after, bindings.object, value_kind::unbound);
    require_all_used(bindings.object, first, last);
    own_ = std::make_unique<own_part>(own_part{row_chains_of(table, slots, max_touches, rows), {}, {}});
    own_->lists = last.bind(own_->after, *source.owner, rows);
  } else {
    require_all_used(bindings.object, first);
  }
  lists_ = first.bind(shared_, *source.owner, rows);
}

const lk::dynamic_chain& bound_chain::plain(std::string_view where) const {
  if (own_) raise(PyExc_ValueError, "a chain that differs by row cannot stand in ", where);
  return shared_;
}

reference check_chain(const argument& text, PyObject* bindings) {
  const named_values named(text, bindings, value_kind::unknown);
  (void)named.text->parsed_for(named.kinds, *text.owner);
  require_all_used(bindings, named);
  return to_python(named.text->keys());
}

}  // namespace llmkit_torch
