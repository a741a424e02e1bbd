// A warp's storage for EXPERTS experts.
#include <llmkit/routing.hpp>

#if defined(EXPERTS)
static_assert(sizeof(llmkit::route_storage<EXPERTS>) > 0);
#endif
