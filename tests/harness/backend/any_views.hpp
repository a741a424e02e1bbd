// Arrays of the types that the tests run.
#pragma once

#include <cstdint>
#include <llmkit/core/rows.hpp>
#include <span>
#include <variant>

namespace lk = llmkit;

namespace llmkit_test {

using any_matrix = std::variant<lk::row_span<float>, lk::row_span<__half>, lk::row_span<__nv_bfloat16>>;
using any_ids = std::variant<std::span<const std::int32_t>, std::span<const std::int64_t>>;
using any_id_matrix = std::variant<lk::row_span<std::int32_t>, lk::row_span<std::int64_t>>;

}  // namespace llmkit_test
