// Calls the public operations that take no chain. One source file for each place includes this.
#pragma once

#include <stdexcept>
#include <type_traits>
#include <variant>

#include "backend/expert_calls.hpp"

namespace llmkit_test {

void run_call(auto& on, const group_call& call) {
  std::visit([&](const auto& ids) { lk::group_by_expert(on, ids, call.grouping, call.out); }, call.ids);
}

template <class T>
void run_call(auto& on, const gather_call<T>& call) {
  std::visit([&](const auto& places) { lk::gather_rows(on, call.in, places, call.out); }, call.places);
}

void run_call(auto& on, const combine_call& call) {
  const auto combine = [&]<class In, class Out>(const In& in, const auto& places, const Out& out) {
    if constexpr (std::is_same_v<Out, In> || std::is_same_v<Out, lk::row_span<float>>) {
      lk::combine_rows(on, in, places, call.weights, out);
    } else {
      throw std::logic_error("the tests do not compile this mix of types");
    }
  };
  std::visit(combine, call.in, call.places, call.out);
}

void run_call(auto& on, const bias_call& call) {
  std::visit([&](const auto& counts) { lk::update_bias(on, counts, call.rate, call.bias); }, call.counts);
}

template <class On>
void run_expert_call(On& on, const expert_call& call) {
  std::visit([&](const auto& own) { run_call(on, own); }, call);
}

}  // namespace llmkit_test
