// A chain whose stages are chosen at run time from a set of types.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/chain.hpp>
#include <llmkit/core/limits.hpp>
#include <llmkit/core/type_set.hpp>
#include <new>

namespace llmkit::detail {

/// Zeroed bytes are an empty one. An array of `variant` with so many types would add seconds to every build.
template <class Stages, int Capacity = max_stages>
class stage_array;

template <class... Stages, int Capacity>
class stage_array<type_set<Stages...>, Capacity> {
  using types = type_set<Stages...>;

 public:
  [[nodiscard]] LLMKIT_HOST_DEVICE constexpr int size() const { return size_; }

  /// There must be room.
  template <class Stage>
  void push_back(const Stage& stage) {
    kinds_[size_] = types::template index_of<Stage>;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.PlacementNew): it takes the size for one that may be negative
    ::new (static_cast<void*>(cells_[size_++].bytes)) Stage(stage);
  }

  /// Appends the stages of `chain`, for which there must be room. Returns false if it left out one of another type.
  template <class Chain>
  bool append_all(const Chain& chain) {
    bool took_all = true;
    link_traits<Chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] const Stage& stage) {
      if constexpr (types::template contains<Stage>) {
        push_back(stage);
      } else {
        took_all = false;
      }
    });
    return took_all;
  }

  template <class Stage>
  [[nodiscard]] LLMKIT_DETAIL_INLINE bool holds(int position) const {
    return kinds_[position] == types::template index_of<Stage>;
  }

  template <class Stage>
  [[nodiscard]] LLMKIT_DETAIL_INLINE const Stage& get(int position) const {
    return *reinterpret_cast<const Stage*>(cells_[position].bytes);
  }

 private:
  struct cell {
    alignas(Stages...) std::byte bytes[std::max({sizeof(Stages)...})] = {};
  };

  int size_ = 0;
  std::uint8_t kinds_[Capacity] = {};
  cell cells_[Capacity];
};

template <class Stages, int Capacity>
inline constexpr bool is_chain<stage_array<Stages, Capacity>> = true;

template <class... Stages, int Capacity>
struct link_traits<stage_array<type_set<Stages...>, Capacity>> {
  using stages = type_set<Stages...>;
  using array = stage_array<stages, Capacity>;

  LLMKIT_HOST_DEVICE static constexpr int size(const array& chain, int /*row*/) { return chain.size(); }

  // Plain branches inline on the device, where a table of functions would not.
  template <class Visitor>
  LLMKIT_DETAIL_INLINE static void visit(const array& chain, int /*row*/, int position, Visitor&& visitor) {
    (void)((chain.template holds<Stages>(position) && (visitor(chain.template get<Stages>(position)), true)) || ...);
  }

  template <class Visitor>
  static void for_each(const array& chain, Visitor&& visitor) {
    for (int i = 0; i < chain.size(); ++i) {
      (void)((chain.template holds<Stages>(i) && (visitor(chain.template get<Stages>(i)), true)) || ...);
    }
  }
};

}  // namespace llmkit::detail
