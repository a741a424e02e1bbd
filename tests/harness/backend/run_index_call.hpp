// Calls the operations of index_calls.hpp. One source file for each place includes this.
#pragma once

#include <variant>

#include "backend/index_calls.hpp"

namespace llmkit_test {

void run_call(auto& on, const subset_call& call) { lk::random_subsets(on, call.shape, call.noise, call.out); }

void run_call(auto& on, const convert_call& call) { lk::convert_indices(on, call.in, call.out); }

template <class T>
void run_call(auto& on, const activation_call<T>& call) {
  *call.result = lk::measure_activation(on, call.rows, call.read, call.options);
}

template <class On>
void run_index_call(On& on, const index_call& call) {
  std::visit([&](const auto& own) { run_call(on, own); }, call);
}

}  // namespace llmkit_test
