#pragma once

#include "all_pages.hpp"

namespace manual::routing_page {

extern int tokens;
extern float *gate_output, *correction;
extern int *offsets, *place_of_slot, *sorted, *owners, *total;
extern std::span<int> local_of_global, counts;
extern matrix<int> ids;
extern matrix<float> weights, input, expert_input, expert_output, output;
extern decltype(lk::routers::deepseek_v3(correction)) router;
extern lk::route_outputs outputs;

}  // namespace manual::routing_page
