// How a row is passed to the rare paths, which are calls of their own.
#pragma once

#include <llmkit/team/intrinsics.hpp>

namespace llmkit::detail {

/// Returns `call(copy of row)`.
///
/// ptxas spills a value that is live across a large call for all of its life, in the common paths too. The copy lies in
/// local memory, so the lives of the row's values end before the call, and new ones start after it.
template <class Row, class Call>
LLMKIT_DETAIL_INLINE auto with_parked(Row& row, Call call) {
  Row parked = row;
  const auto result = call(static_cast<const Row&>(parked));
  forget(&parked);
  row.resume_from(parked);
  return result;
}

}  // namespace llmkit::detail
