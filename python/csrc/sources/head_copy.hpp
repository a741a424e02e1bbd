// Makes the 6-bit copy of an LM head. `head_kernels.hpp` defines it.
#pragma once

#include <cstdint>
#include <llmkit/head.hpp>

namespace llmkit_torch {

namespace lk = llmkit;

template <class On, class T>
void make_head_copy(On& on, const lk::detail::head_view<T>& head, std::uint64_t seed);

}  // namespace llmkit_torch
