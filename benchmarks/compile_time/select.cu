// The best entries of each row. .ci/check_kernels.py looks at its kernels.
#include <llmkit/sparse.hpp>

namespace lk = llmkit;

void select_best(lk::gpu& on, const float* scores, int batch, int width, int k, int* ids) {
  lk::select(on, lk::top_k(k), lk::rows(scores, batch, width), {.ids = lk::rows(ids, batch, k)});
}
