// Stages that each lack LLMKIT_HOST_DEVICE on one member. The macro STAGE picks the one to run on the GPU, and
// IN_KERNEL the one to give to a device function.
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

struct device_map {
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/) const { return -score; }
};

struct host_only_mask {
  lk::mask_view mask(int /*row*/) const { return {}; }
};

struct host_only_adapt {
  device_map adapt(const lk::row_stats& /*row*/) const { return {}; }
};

struct host_only_adapted {
  struct map {
    float operator()(float score, lk::coord /*at*/) const { return score; }
  };
  LLMKIT_HOST_DEVICE map adapt(const lk::row_stats& /*row*/) const { return {}; }
};

struct host_only_after_draw : device_map {
  void after_draw(lk::coord /*token*/, float /*logprob*/) const {}
};

struct host_only_spares {
  LLMKIT_HOST_DEVICE auto cut(const lk::row_stats& /*row*/) const { return lk::keep_last_within(1); }
  bool spares(lk::coord at) const { return at.id == 0; }
};

struct device_tally {
  int max_touches() const { return 1; }
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/, lk::tally seen) const { return score - seen.sum; }
};

struct host_only_touches : device_tally {
  lk::each_id touches(int /*row*/) const { return {}; }
};

struct host_only_source : device_tally {
  struct source {
    LLMKIT_HOST_DEVICE int size() const { return 1; }
    lk::touch operator[](int i) const { return {i}; }
  };
  LLMKIT_HOST_DEVICE source touches(int /*row*/) const { return {}; }
};

struct host_only_tally {
  LLMKIT_HOST_DEVICE lk::each_id touches(int /*row*/) const { return {}; }
  int max_touches() const { return 1; }
  float operator()(float score, lk::coord /*at*/, lk::tally seen) const { return score - seen.sum; }
};

#if defined(IN_KERNEL)
__global__ void draw_in_kernel(const float* logits, int* token) {
  __shared__ lk::team_storage storage;
  *token = lk::sample(lk::this_block{storage}, lk::chain(IN_KERNEL{}), lk::single_row<float>{logits, 100}, {}).token;
}
#endif

#if defined(STAGE)
void draw(lk::gpu& on, const float* logits, int* tokens) {
  lk::sample(on, lk::top_k(5) | STAGE{}, lk::rows(logits, 1, 100), {}, tokens);
}
#endif
