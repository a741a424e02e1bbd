// Checks that the ranks make the same call, on slices that tile the vocabulary.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <llmkit/core/errors.hpp>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace llmkit::detail {

/// What a rank tells the others of its call.
struct rank_claim {
  std::int64_t first = 0;
  std::int64_t width = 0;
  std::int64_t vocab = 0;
  std::int64_t rows = 0;
  std::int64_t score_format = 0;
  std::int64_t protocol = 0;
  std::int64_t count = 0;    ///< Of the candidates.
  std::int64_t outputs = 0;  ///< A digest of their kinds and sizes.
};

/// All ranks have the same claims, and so throw the same error.
inline void check_claims(std::span<const rank_claim> claims) {
  const rank_claim& lead = claims.front();
  for (std::size_t rank = 1; rank < claims.size(); ++rank) {
    const rank_claim& own = claims[rank];
    const auto differs = [&](const auto&... how) { refuse("sharded: rank ", rank, " has ", how...); };
    if (own.vocab != lead.vocab) differs("a vocab of ", own.vocab, ", but rank 0 has ", lead.vocab);
    if (own.rows != lead.rows) differs(own.rows, " rows, but rank 0 has ", lead.rows);
    if (own.score_format != lead.score_format) differs("another type of score than rank 0");
    if (own.protocol != lead.protocol || own.count != lead.count) differs("another chain or most_count than rank 0");
    if (own.outputs != lead.outputs) differs("other outputs than rank 0");
  }

  std::vector<std::size_t> order(claims.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t rank) { return std::pair(claims[rank].first, rank); });
  const auto leaves_gap = [](std::int64_t begin, std::int64_t end) {
    if (begin < end) refuse("sharded: no rank has the ids ", begin, " to ", end - 1);
  };
  std::int64_t end = 0;
  std::size_t previous = 0;
  for (const std::size_t rank : order) {
    const rank_claim& own = claims[rank];
    if (own.first < 0 || own.first > lead.vocab - own.width) {
      refuse("sharded: rank ", rank, " has ", own.width, " ids from ", own.first, " on, which a vocab of ", lead.vocab,
             " does not hold");
    }
    if (own.first < end) refuse("sharded: the ranks ", previous, " and ", rank, " both have the id ", own.first);
    leaves_gap(end, own.first);
    end = own.first + own.width;
    previous = rank;
  }
  leaves_gap(end, lead.vocab);
}

}  // namespace llmkit::detail
