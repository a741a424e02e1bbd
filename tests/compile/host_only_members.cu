// Stages that each lack LLMKIT_HOST_DEVICE on one member. The macro STAGE picks the one to run on the GPU.
#include <llmkit/llmkit.hpp>

namespace lk = llmkit;

struct host_only_map {
  float operator()(float score, lk::coord /*at*/) const { return -score; }
};

struct host_only_rule {
  auto cut(const lk::row_stats& row) const { return lk::keep_at_least(row.max - 1); }
};

struct host_only_off {
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return -score; }
  bool off(int row) const { return row == 0; }
};

struct host_only_bind {
  struct bound {
    LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return -score; }
  };
  bound bind(int /*row*/) const { return {}; }
};

#if defined(STAGE)
void draw(lk::gpu& on, const float* logits, int* tokens) {
  lk::sample(on, lk::top_k(5) | STAGE{}, lk::rows(logits, 1, 100), {}, tokens);
}
#endif
