// Moves the tokens' rows into the experts' order, and their results back.
#pragma once

#include <concepts>
#include <cstdint>
#include <llmkit/ops/call_checker.hpp>
#include <llmkit/runtime/run_experts.hpp>
#include <string_view>
#include <type_traits>

namespace llmkit {
namespace detail {

/// Checks what both operations have: rows by token, rows by expert, and the places between them.
template <class ByToken, class ByExpert>
void check_move(call_checker& call, std::string_view token_name, const matrix<ByToken>& by_token,
                const slot_table& places, std::string_view expert_name, const matrix<ByExpert>& by_expert) {
  if (places.tokens != by_token.count) {
    refuse("places has ", places.tokens, " rows; it must have ", by_token.count, ", as ", token_name, " has");
  }
  if (by_expert.width != by_token.width) {
    refuse(expert_name, " has width ", by_expert.width, "; it must have ", by_token.width, ", as ", token_name, " has");
  }
  const auto uses = [&]<class T>(std::string_view name, const matrix<T>& rows) {
    std::is_const_v<T> ? call.reads(name, rows, rows.count) : call.writes(name, rows, rows.count);
  };
  uses(token_name, by_token);
  call.reads("places", places);
  uses(expert_name, by_expert);
}

}  // namespace detail

/// Copies each token's row of `in` to the rows of `out` that its `places` name; those of `group_by_expert` give the
/// experts' order. A place outside `out` is skipped, and the other rows of `out` stay as they are.
///
/// The elements may be of any type of 1, 2, 4 or 8 bytes.
template <detail::place On, detail::matrix_view In, detail::id_matrix Places, detail::matrix_view Out>
void gather_rows(On&& on, const In& in, const Places& places, const Out& out) {
  using element = typename Out::element_type;
  static_assert(std::same_as<typename In::value_type, element>,
                "gather_rows copies: `out` must have the type of `in`, and not be const");
  static_assert(std::is_trivially_copyable_v<element> && sizeof(element) <= 8 && sizeof(element) == alignof(element),
                "gather_rows takes plain elements of 1, 2, 4 or 8 bytes");
  // As integers, because `__half` has a constructor, and nvcc would copy a packet of those one by one.
  using bits =
      std::conditional_t<sizeof(element) < 4, std::conditional_t<sizeof(element) == 1, std::uint8_t, std::uint16_t>,
                         std::conditional_t<sizeof(element) == 4, std::uint32_t, std::uint64_t>>;
  const auto by_token = detail::as_any_matrix<const element>("input", in).template as<const bits>();
  const auto by_expert = detail::as_any_matrix<element>("output", out).template as<bits>();
  const detail::slot_table table("places", places);
  detail::call_checker call(on, by_token.count, by_token.width);
  detail::check_move(call, "input", by_token, table, "output", by_expert);

  detail::run_packets<bits>(on, by_token, by_expert, [&](auto count) {
    return detail::gather_packet<bits, decltype(count)::value>{by_token, table, by_expert};
  });
}

/// Writes to each token's row of `out` the sum of the rows of `in` that its `places` name, each times its weight. It
/// adds in float32, in the order of the choices, and rounds once. A place outside `in` adds nothing.
template <detail::place On, detail::matrix_view In, detail::id_matrix Places, detail::matrix_view Weights,
          detail::matrix_view Out>
void combine_rows(On&& on, const In& in, const Places& places, const Weights& weights, const Out& out) {
  using in_type = typename In::value_type;
  using out_type = typename Out::element_type;
  static_assert(!std::is_const_v<out_type>, "combine_rows writes to `out`, so its elements cannot be const");
  static_assert(std::same_as<typename Weights::value_type, float>, "weights are float");
  const auto by_expert = detail::as_matrix<const in_type>("input", in);
  const auto by_token = detail::as_matrix<out_type>("output", out);
  const auto factors = detail::as_matrix<const float>("weights", weights);
  const detail::slot_table table("places", places);
  detail::call_checker call(on, by_token.count, by_token.width);
  detail::check_move(call, "output", by_token, table, "input", by_expert);
  if (factors.count != table.tokens || factors.width != table.k) {
    detail::refuse("weights has ", factors.count, " rows of width ", factors.width, "; it must have ", table.tokens,
                   " of width ", table.k, ", as places has");
  }
  call.reads("weights", factors);

  detail::run_packets<in_type>(on, by_token, by_expert, [&](auto count) {
    return detail::combine_packet<in_type, out_type, decltype(count)::value>{by_expert, table, factors, by_token};
  });
}

}  // namespace llmkit
