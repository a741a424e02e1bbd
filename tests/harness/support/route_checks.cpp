#include "support/route_checks.hpp"

#include <doctest/doctest.h>

#include <span>

#include "reference/listing.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

std::string fault_in_row(const routed& got, const route_case& call, int row, const reference::row& expected) {
  const std::span ids = got.ids[row];
  const std::span weights = got.weights[row];
  for (int i = 0; i < call.shared.count; ++i) {
    if (ids[call.k + i] != expected.width() + i || weights[call.k + i] != call.shared.weight) {
      return text("shared expert ", i, " has id ", ids[call.k + i], " and weight ", weights[call.k + i]);
    }
  }
  const lk::row_status status = got.status[row];
  const lk::row_status alive = expected.saw_nan() ? lk::row_status::saw_nan : lk::row_status::ok;
  if (status != alive && status != (alive | lk::row_status::dead))
    return text("the status is ", static_cast<unsigned>(status));
  return reference::fault_in_listing(expected, {ids.first(call.k), weights.first(call.k), status != alive});
}

std::string fault_in_padding(const routed& got, int row) {
  const std::size_t columns = got.ids[row].size();
  const bool is_blank =
      got.ids[row] == std::vector<std::int64_t>(columns, -1) && got.weights[row] == std::vector<float>(columns, 0);
  return is_blank && got.status[row] == lk::row_status::ok ? "" : "padding should give -1, 0 and ok";
}

bool is_decided(reference::row expected, int k) {
  expected.keep_first(k);
  return expected.is_known() && expected.surely() == expected.possibly();
}

}  // namespace

routed route(stored_case& stored, int k, lk::shared_experts shared) {
  arena outputs(stored.on());
  const int count = stored.source().count();
  const int columns = k + shared.count;
  const int stride = columns + 1;
  const stored_ids ids(outputs, std::vector<std::int64_t>(std::size_t{1} * count * stride, unwritten),
                       stored.source().wide_integers);
  const stored_matrix weights(outputs, matrix(count, std::vector<float>(columns, unwritten)), {.gap = 2});
  const auto status = outputs.filled(count, static_cast<lk::row_status>(unwritten));

  lk::route_outputs out{.weights = std::get<lk::row_span<float>>(weights.view()), .status = status, .shared = shared};
  ids.visit([&](auto stored_ids) { out.ids = lk::rows(stored_ids, count, columns, stride); });
  stored.on().route(stored.chain, stored.input, out, stored.noise);

  routed got{{}, weights.read(), outputs.read(status)};
  const std::vector<std::int64_t> flat = ids.read();
  for (auto first = flat.begin(); first != flat.end(); first += stride) {
    got.ids.emplace_back(first, first + columns);
    CHECK(first[columns] == unwritten);
  }
  return got;
}

routed route(backend& on, const route_case& call) {
  stored_case stored(on, call.batch);
  return route(stored, call.k, call.shared);
}

std::string difference(const routed& a, const routed& b) {
  for (std::size_t row = 0; row < a.ids.size(); ++row) {
    if (a.ids[row] != b.ids.at(row)) return text("the ids of row ", row, " differ");
  }
  return a.status != b.status ? "a status differs" : difference(a.weights, b.weights);
}

routed check_against_reference(backend& on, const route_case& call, tally* count) {
  // Both engines list by the scores that they end with, so a map that rounds two to one makes a tie.
  test_case batch = call.batch;
  for (stage& each : batch.chain) each.keeps_merged_order = false;
  INFO(text(batch, "; k ", call.k, ", shared ", call.shared.count));

  stored_case stored(on, batch);
  const matrix input = stored.scores.read();
  const std::vector<matrix> states = stored.take_states();
  routed got = route(stored, call.k, call.shared);
  CHECK(difference(stored.scores.read(), input) == "");
  CHECK(stored.take_states() == states);

  for (int row = 0; row < batch.count(); ++row) {
    CAPTURE(row);
    if (batch.is_padding(row)) {
      CHECK(fault_in_padding(got, row) == "");
      continue;
    }
    const reference::row expected = batch.expected(row, on.has_fast_math());
    CHECK(fault_in_row(got, call, row, expected) == "");
    if (count == nullptr) continue;
    count->rows += 1;
    count->decided += is_decided(expected, call.k) ? 1 : 0;
  }
  return got;
}

tally check_random_routes(backend& on, int cases, route_case (*make)(dice& random)) {
  tally count;
  for (int number = 0; number < cases; ++number) {
    CAPTURE(number);
    dice random = dice_for(number);
    check_against_reference(on, make(random), &count);
  }
  return count;
}

}  // namespace llmkit_test
