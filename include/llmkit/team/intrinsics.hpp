// Single-thread instructions of the GPU, each with a host twin that compilers vectorise.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <cuda/std/bit>
#include <llmkit/core/config.hpp>
#include <type_traits>

namespace llmkit::detail {

struct scan_result {
  int before = 0;
  int total = 0;
};

/// A kernel that may be launched early must call this before it touches memory.
LLMKIT_DETAIL_INLINE void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

/// Once all blocks have called this, the next kernel may start, if it is one that waits for this one itself.
///
/// An operation's last kernel never calls it: the next may be a foreign one that reads our results before it waits.
LLMKIT_DETAIL_INLINE void let_next_kernel_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Leaves the memory bus to other blocks for about this long. `__nanosleep` alone may take twice the time.
LLMKIT_DETAIL_INLINE void pause_for([[maybe_unused]] int cycles) {
#if defined(__CUDA_ARCH__)
  for (const long long end = clock64() + cycles; clock64() < end;) __nanosleep(500);
#endif
}

/// The index of the lowest set bit. `bits` is not zero.
LLMKIT_DETAIL_INLINE int lowest_bit(std::uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return cuda::std::countr_zero(bits);
#endif
}

/// The index of the highest set bit. `bits` is not zero.
LLMKIT_DETAIL_INLINE int highest_bit(std::uint32_t bits) {
#if defined(__CUDA_ARCH__)
  int index;
  asm("bfind.u32 %0, %1;" : "=r"(index) : "r"(bits));
  return index;
#else
  return 31 - cuda::std::countl_zero(bits);
#endif
}

/// Where a row lies. No load is non-coherent (`__ldg`): a kernel that starts early overlaps the one that writes its
/// input, and ptxas may move such a load above the wait.
enum class address_space : std::uint8_t {
  global,    ///< In global memory that nothing in this kernel writes before the reading thread has read it.
  anywhere,  ///< Perhaps in shared memory, or written by the same kernel.
};

/// Copies 16 bytes from an address that is aligned to 16.
///
/// What is read as a `Stream` is the first to leave the caches. Otherwise a large batch pushes the kernel's own code
/// out of L2, and every phase after the pass waits for its instructions.
template <address_space Space, bool Stream>
LLMKIT_DETAIL_INLINE void load_vector(const void* from, std::uint32_t* words) {
#if defined(__CUDA_ARCH__)
  const auto* address = static_cast<const uint4*>(from);
  uint4 vector;
  if constexpr (Space == address_space::anywhere) {
    vector = *address;
  } else if constexpr (Stream) {
    vector = __ldcs(address);
  } else {
    asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(vector.x), "=r"(vector.y), "=r"(vector.z), "=r"(vector.w)
                 : "l"(address));
  }
  words[0] = vector.x;
  words[1] = vector.y;
  words[2] = vector.z;
  words[3] = vector.w;
#else
  std::memcpy(words, from, 16);
#endif
}

/// Copies 8 or 16 bytes from an address that is aligned to as many.
template <address_space Space, int Count>
LLMKIT_DETAIL_INLINE void load_words(const void* from, std::uint32_t (&words)[Count]) {
  if constexpr (Count == 4) {
    load_vector<Space, false>(from, words);
  } else {
#if defined(__CUDA_ARCH__)
    if constexpr (Space == address_space::global) {
      asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "l"(from));
    } else {
      const uint2 pair = *static_cast<const uint2*>(from);
      words[0] = pair.x;
      words[1] = pair.y;
    }
#else
    std::memcpy(words, from, sizeof words);
#endif
  }
}

template <class T>
using bits_of = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t>;

/// The bits of one score.
template <address_space Space = address_space::anywhere, class T>
LLMKIT_DETAIL_INLINE bits_of<T> load_bits(const T* from) {
  bits_of<T> bits = 0;
#if defined(__CUDA_ARCH__)
  if constexpr (Space == address_space::anywhere) {
    bits = *reinterpret_cast<const bits_of<T>*>(from);
  } else if constexpr (sizeof bits == 4) {
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(bits) : "l"(from));
  } else {
    asm volatile("ld.global.u16 %0, [%1];" : "=h"(bits) : "l"(from));
  }
#else
  std::memcpy(&bits, from, sizeof bits);
#endif
  return bits;
}

/// Starts to fetch the cache line at `address`.
template <address_space Space = address_space::anywhere>
LLMKIT_DETAIL_INLINE void prefetch([[maybe_unused]] const void* address) {
#if defined(__CUDA_ARCH__)
  if (Space == address_space::global || __isGlobal(address)) asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#elif defined(__GNUC__)
  __builtin_prefetch(address);
  asm volatile("");  // GCC drops the call of a function that only prefetches
#endif
}

/// The float16 in the low half of `bits`.
LLMKIT_DETAIL_INLINE float widen_half(std::uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __half2float(__ushort_as_half(static_cast<unsigned short>(bits)));
#else
  // No branch, and no subnormal float on the way: `__half2float` has the first, and the second may be flushed.
  const std::uint32_t exponent = bits & 0x7c00u;
  const std::uint32_t is_special = -static_cast<std::uint32_t>(exponent == 0x7c00u);
  const std::uint32_t is_subnormal = -static_cast<std::uint32_t>(exponent == 0);
  const std::uint32_t rebased = ((bits & 0x7fffu) << 13) + (112u << 23) + (is_special & 112u << 23);
  const float magnitude = cuda::std::bit_cast<float>(rebased + (is_subnormal & 1u << 23)) -
                          cuda::std::bit_cast<float>(is_subnormal & 113u << 23);
  return cuda::std::bit_cast<float>(cuda::std::bit_cast<std::uint32_t>(magnitude) | (bits & 0x8000u) << 16);
#endif
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
inline constexpr bool has_paired_max = true;
#else
inline constexpr bool has_paired_max = false;
#endif

/// `max_or_nan` for the two 16-bit scores of each word at once.
template <class T>
LLMKIT_DETAIL_INLINE std::uint32_t paired_max_or_nan(std::uint32_t a, [[maybe_unused]] std::uint32_t b) {
  static_assert(has_paired_max && sizeof(T) == 2);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, __half>) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
#endif
  return a;
}

}  // namespace llmkit::detail
