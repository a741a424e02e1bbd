#include "support/perplexity_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

bool predicts(const perplexity_case& call, std::size_t sequence, std::size_t position) {
  if (position + 1 == call.labels[sequence].size() || call.labels[sequence][position + 1] == -100) return false;
  return call.mask.empty() || (call.mask[sequence][position] != 0 && call.mask[sequence][position + 1] != 0);
}

/// With a gap after each row.
template <class T>
lk::row_span<T> stored_table(arena& memory, const std::vector<token_list>& rows) {
  std::vector<T> flat;
  for (const token_list& row : rows) {
    for (const std::int64_t value : row) flat.push_back(static_cast<T>(value));
    flat.push_back(1);
  }
  return lk::rows(memory.copy_of(flat), std::ssize(rows), std::ssize(rows[0]), std::ssize(rows[0]) + 1);
}

}  // namespace

lk::perplexity_sum perplexity_case::expected() const {
  lk::perplexity_sum sum;
  const std::size_t rows_each = logits.size() / labels.size();
  for (std::size_t row = 0; row < logits.size(); ++row) {
    if (!predicts(*this, row / rows_each, row % rows_each)) continue;
    const double best = std::ranges::max(logits[row]);
    double total = 0;
    for (const float score : logits[row]) total += std::exp((score - best) / temperature);
    sum.loss += std::log(total) - (logits[row].at(labels[row / rows_each][row % rows_each + 1]) - best) / temperature;
    ++sum.tokens;
  }
  return sum;
}

perplexity_case random_perplexity_case(dice& random, int sequences, int length, int width) {
  perplexity_case call{.temperature = random.one_of({1.0f, 1.0f, 0.5f}), .wide = random.chance(0.5)};
  const bool has_mask = random.chance(0.6);
  const int rows_each = length - random.below(2);
  for (int sequence = 0; sequence < sequences; ++sequence) {
    token_list& labels = call.labels.emplace_back(length);
    for (std::int64_t& label : labels) label = random.chance(0.15) ? -100 : random.below(width);
    if (has_mask) {
      token_list& mask = call.mask.emplace_back(length, call.wide ? random.one_of({1L, 1L << 32}) : 1);
      const int padding = random.below(length + 1) * random.below(2);
      const int first = random.chance(0.5) ? 0 : length - padding;
      std::fill_n(mask.begin() + first, padding, 0);
      std::fill_n(labels.begin() + first, padding, random.one_of({0, width, -1}));
    }
    for (int position = 0; position < rows_each; ++position) {
      call.logits.push_back(predicts(call, sequence, position)
                                ? make_row(random.one_of({"peaked", "flat"}), width, random, dtype::bf16)
                                : std::vector(width, NAN));
    }
  }
  return call;
}

lk::perplexity_sum sum_of(backend& on, const perplexity_case& call, const lk::perplexity_sum& start) {
  arena memory(on);
  perplexity_call arguments{.labels = stored_table<std::int32_t>(memory, call.labels), .sum = memory.filled(1, start)};
  if (call.wide) arguments.labels = stored_table<std::int64_t>(memory, call.labels);
  if (!call.mask.empty() && call.wide) arguments.mask = stored_table<std::int64_t>(memory, call.mask);
  if (!call.mask.empty() && !call.wide) arguments.mask = stored_table<std::uint8_t>(memory, call.mask);
  const classic_chain chain = lk::temperature(call.temperature) | lk::top_k(0) | lk::top_p(1) | lk::min_p(0);
  on.add_to_perplexity(call.is_dynamic ? any_chain(dynamic_chain(chain)) : chain,
                       stored_matrix(memory, call.logits, {.type = dtype::bf16}).view(), arguments);
  return memory.read(arguments.sum)[0];
}

lk::perplexity_sum check_perplexity(backend& on, const perplexity_case& call) {
  const lk::perplexity_sum got = sum_of(on, call);
  const lk::perplexity_sum expected = call.expected();
  CHECK(got.tokens == expected.tokens);
  CHECK(got.bad_labels == 0);
  CHECK(std::abs(got.loss - expected.loss) <= 1e-5 * static_cast<double>(expected.tokens));
  return got;
}

}  // namespace llmkit_test
