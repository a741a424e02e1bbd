#pragma once

#include "all_pages.hpp"

namespace manual::model_routers_page {

extern std::string folder;
extern lk::router_config config;
extern float *gate, *correction, *weights;
extern int *ids, *token_ids;
extern int count, layer;

}  // namespace manual::model_routers_page
