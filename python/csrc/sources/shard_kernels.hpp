// The kernels of a split vocabulary. A head's logits are floats, so heads share the file of those.
#pragma once

#include "sources/kernels.hpp"
#include "sources/shard.hpp"

#define LLMKIT_SHARDED_HALVES(On, T) LLMKIT_SAMPLE_AND_SCORE(On, sharded_tensor<T>)

#define LLMKIT_SHARDED_FLOATS(On)                     \
  LLMKIT_SAMPLE_AND_SCORE(On, sharded_tensor<float>); \
  LLMKIT_SAMPLE_AND_SCORE(On, sharded_head<float>);   \
  LLMKIT_SAMPLE_AND_SCORE(On, sharded_head<__half>);  \
  LLMKIT_SAMPLE_AND_SCORE(On, sharded_head<__nv_bfloat16>)
