// Chains that are kept for later calls.
#include <llmkit/ops/validate.hpp>
#include <memory>

#include "bridge/chain.hpp"
#include "functions.hpp"

namespace llmkit_torch {

reference check_text(call& own) {
  const auto [text, bindings] = own.reads("text", "bindings");
  return check_chain(text, bindings.object);
}

reference store_chain(call& own) {
  using lists = std::shared_ptr<const void>;
  const auto [table, chain] = own.reads("the RowChains", "chain");
  (void)tensor(table);  // for its device
  const bound_chain bound(chain, indexing::any);
  const lk::dynamic_chain& stages = bound.plain("a RowChains");
  own.run([&](auto& on) { lk::validate(on, stages, 1); });

  const reference bytes = owned(PyByteArray_FromStringAndSize(reinterpret_cast<const char*>(&stages), sizeof stages));
  return tuple_of(bytes, lk::max_touches(stages), capsule_with(lists(bound.lists())));
}

}  // namespace llmkit_torch
