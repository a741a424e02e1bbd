// A matrix of scores in a backend's memory, in any score type and layout.
#pragma once

#include <vector>

#include "backend/arena.hpp"
#include "backend/backend.hpp"

namespace llmkit_test {

enum class dtype { f32, f16, bf16 };

/// The nearest value that `type` holds.
float round_to(dtype type, float value);

/// Rows of one width.
using matrix = std::vector<std::vector<float>>;

struct layout {
  dtype type = dtype::f32;
  int offset = 0;  ///< The entries between an aligned address and the first row.
  int gap = 0;     ///< The entries between the end of a row and the start of the next.
};

/// The entries outside the rows hold a score so high that it would win a draw if it were read.
class stored_matrix {
 public:
  /// `rows` has at least one row.
  stored_matrix(arena& memory, const matrix& rows, layout shape = {});

  [[nodiscard]] const any_matrix& view() const { return view_; }

  /// Throws if an entry outside the rows has changed.
  [[nodiscard]] matrix read() const;

 private:
  const arena* memory_;
  layout shape_;
  any_matrix view_;
};

}  // namespace llmkit_test
