#pragma once

#include "all_pages.hpp"

namespace manual::profiling_page {

void run_model(cudaStream_t stream);

extern int steps;
extern std::int64_t weights, weight_bytes;

}  // namespace manual::profiling_page
