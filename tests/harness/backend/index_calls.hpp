// The operations of sparse indexing that take no chain, with their arguments. `run_index_call.hpp` compiles them.
#pragma once

#include <cstdint>
#include <functional>
#include <llmkit/sparse.hpp>
#include <variant>

#include "backend/any_views.hpp"

namespace llmkit_test {

struct subset_call {
  lk::subset_shape shape;
  lk::rng noise = {};
  lk::index_outputs out = {};
};

struct convert_call {
  lk::given_indices in;
  lk::index_outputs out = {};
};

template <class T>
struct activation_call {
  std::int64_t rows = 0;
  std::function<lk::row_span<T>(std::int64_t first_row)> read;
  lk::activation_options options = {};
  lk::activation_stats* result = nullptr;
};

using index_call = std::variant<subset_call, convert_call, activation_call<float>, activation_call<__half>>;

template <class On>
void run_index_call(On& on, const index_call& call);

}  // namespace llmkit_test
