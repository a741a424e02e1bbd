// Function qualifiers that mean the same under nvcc and under a plain C++ compiler.
#pragma once

#if defined(__CUDACC__)
/// Marks a function that runs on both `cpu` and `gpu`. Every member of a stage but `check` needs it.
#define LLMKIT_HOST_DEVICE __host__ __device__
#else
#define LLMKIT_HOST_DEVICE
#endif

#if defined(__CUDA_ARCH__)
#define LLMKIT_DETAIL_INLINE LLMKIT_HOST_DEVICE __forceinline__
#define LLMKIT_DETAIL_OUTLINE LLMKIT_HOST_DEVICE __noinline__ inline
#define LLMKIT_DETAIL_UNROLL _Pragma("unroll")
#define LLMKIT_DETAIL_NO_UNROLL _Pragma("unroll 1")
#else
#define LLMKIT_DETAIL_INLINE LLMKIT_HOST_DEVICE inline
#define LLMKIT_DETAIL_OUTLINE LLMKIT_HOST_DEVICE inline
#define LLMKIT_DETAIL_UNROLL
#define LLMKIT_DETAIL_NO_UNROLL
#endif
