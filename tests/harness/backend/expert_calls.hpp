// The operations that take no chain, with their arguments. `run_expert_call.hpp` compiles them.
#pragma once

#include <cstdint>
#include <llmkit/routing.hpp>
#include <span>
#include <variant>

#include "backend/any_views.hpp"

namespace llmkit_test {

struct group_call {
  any_id_matrix ids;
  lk::expert_grouping grouping = {};
  lk::grouping_outputs out = {};
};

template <class T>
struct gather_call {
  lk::row_span<T> in;
  any_id_matrix places;
  lk::row_span<T> out;
};

/// `out` has the type of `in`, or floats.
struct combine_call {
  any_matrix in;
  any_id_matrix places;
  lk::row_span<float> weights;
  any_matrix out;
};

struct bias_call {
  any_ids counts;
  lk::param<float> rate;
  std::span<float> bias;
};

using expert_call = std::variant<group_call, gather_call<std::uint8_t>, gather_call<__half>, gather_call<float>,
                                 gather_call<std::int64_t>, combine_call, bias_call>;

template <class On>
void run_expert_call(On& on, const expert_call& call);

}  // namespace llmkit_test
