// Lets a program that was built for any x86-64 use AVX2 where the CPU has it.
#pragma once

#include <llmkit/core/config.hpp>

namespace llmkit::detail {

#if defined(__x86_64__) && defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__CUDA_ARCH__)

// `flatten` compiles all that `work` calls for this target too. It adds no fused multiply-add, so no result changes.
template <class Work>
[[gnu::target("avx2"), gnu::flatten]] void run_with_avx2(const Work& work) {
  work();
}

/// Runs `work`, which is compiled twice for it: keep it to a hot loop.
template <class Work>
LLMKIT_DETAIL_INLINE void with_widest_vectors(const Work& work) {
  if (__builtin_cpu_supports("avx2")) return run_with_avx2(work);
  work();
}

#else

template <class Work>
LLMKIT_DETAIL_INLINE void with_widest_vectors(const Work& work) {
  work();
}

#endif

}  // namespace llmkit::detail
