#pragma once

#include "all_pages.hpp"

namespace manual::model_files_page {

extern std::string folder;
extern lk::generation_config config;
extern lk::model_sampler sampler;
extern float* gate;
extern int* ids;
extern int count, layer;

}  // namespace manual::model_files_page
