// All that only steers nvcc and ptxas, each with its reason. On the host each is the plain code that it stands for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <llmkit/team/cuda_threads.hpp>

namespace llmkit::detail {

/// Points into a team's storage. In our own kernels that is shared memory, which nvcc forgets when a plain pointer
/// crosses a call; every access would then be a slower, generic one. An offset into shared memory keeps the knowledge.
template <class T, address_space Input>
class storage_ptr {
 public:
  LLMKIT_DETAIL_INLINE storage_ptr(T* pointer) : address_(pointer) {}
  [[nodiscard]] LLMKIT_DETAIL_INLINE T* get() const { return address_; }

 private:
  T* address_;
};

#if defined(__CUDA_ARCH__)
template <class T>
class storage_ptr<T, address_space::global> {
 public:
  LLMKIT_DETAIL_INLINE storage_ptr(T* pointer)
      : offset_(static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer))) {}
  [[nodiscard]] LLMKIT_DETAIL_INLINE T* get() const { return static_cast<T*>(__cvta_shared_to_generic(offset_)); }

 private:
  std::uint32_t offset_;
};
#endif

/// `pointer`, which lies less than 4 GB after `base`. The compiler then knows that it is in the same kind of memory.
template <class T>
LLMKIT_DETAIL_INLINE T* seen_from([[maybe_unused]] void* base, T* pointer) {
#if defined(__CUDA_ARCH__)
  const auto address = [](const void* any) {
    return static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(any));
  };
  return reinterpret_cast<T*>(static_cast<std::byte*>(base) + (address(pointer) - address(base)));
#else
  return pointer;
#endif
}

template <class Function, class... Arguments>
LLMKIT_DETAIL_OUTLINE auto call_out_of_line(Function function, Arguments... arguments) {
  return function(arguments...);
}

/// Returns `function(arguments...)`, as a call of its own if `OutOfLine`. The arguments go by value, in registers.
template <bool OutOfLine, class Function, class... Arguments>
LLMKIT_DETAIL_INLINE auto call_if(Function function, const Arguments&... arguments) {
  if constexpr (OutOfLine) {
    return call_out_of_line(function, arguments...);
  } else {
    return function(arguments...);
  }
}

template <class State, class Result>
struct handed_back {
  State state;
  Result result;
};

/// Returns `call(state)`, which is rare and large. ptxas spills a value that is live across such a call for all of its
/// life, in the common paths too. So the call takes the state and hands it back, and no value outlives it.
template <class State, class Call>
LLMKIT_DETAIL_INLINE auto out_of_line(State& state, Call call) {
  const auto returned =
      call_out_of_line([call](State own) { return handed_back<State, decltype(call(own))>{own, call(own)}; }, state);
  state = returned.state;
  return returned.result;
}

/// For a value that all lanes of the warp share. Knowing so, the compiler keeps what follows from it in uniform
/// registers, and guards no shuffle against divergence.
LLMKIT_DETAIL_INLINE int same_in_warp(int value) {
#if defined(__CUDA_ARCH__)
  return __shfl_sync(~0u, value, 0);
#else
  return value;
#endif
}

/// Makes ptxas join the warp by an instruction before the lanes next cooperate. Otherwise it trusts a barrier register,
/// which its own subroutine for dividing subnormal or huge floats may borrow: the lanes that wait there then run ahead.
/// A sleep has that effect on ptxas even though it never happens.
LLMKIT_DETAIL_INLINE void distrust_convergence() {
#if defined(__CUDA_ARCH__)
  std::uint32_t bytes = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  if (bytes == ~0u) __nanosleep(0);
#endif
}

/// Hides where a value came from. nvcc otherwise hoists all that depends on it out of the loops around, and the
/// registers that this takes in rare paths are missing in the common ones.
LLMKIT_DETAIL_INLINE int opaque(int value) {
#if defined(__CUDA_ARCH__)
  asm volatile("" : "+r"(value));
#endif
  return value;
}

/// Hides where an address came from, so that it is worked out here, and once.
template <class T>
LLMKIT_DETAIL_INLINE T* opaque(T* pointer) {
#if defined(__CUDA_ARCH__)
  asm volatile("" : "+l"(pointer));
#endif
  return pointer;
}

#if defined(__CUDACC__)
/// For long kernels. nvcc otherwise keeps all that follows from a thread's index from start to end, and spills it.
struct forgetful_threads : cuda_threads {
  __device__ static std::uint32_t index() {
    std::uint32_t own = 0;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(own));
    return at_most_1024(own);
  }
};
#endif

}  // namespace llmkit::detail
