// How much text one core passes through a stop_matcher.
#include "suite.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <llmkit/decode/stop_matcher.hpp>
#include <random>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "workloads.hpp"

namespace bench {
namespace {

namespace lk = llmkit;

constexpr int laps = 9;
constexpr double target_megabytes_a_second = 100;

double median_microseconds(auto work) {
  std::array<double, laps> times{};
  for (double& microseconds : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    microseconds = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[laps / 2];
}

/// In pieces of `shortest` to `longest` bytes, which also cut characters apart.
timing time_text(const lk::stop_matcher& fresh, std::string_view text, std::size_t shortest, std::size_t longest) {
  std::mt19937 random(2);
  std::vector<std::string_view> pieces;
  for (std::size_t at = 0; at < text.size(); at += pieces.back().size()) {
    pieces.push_back(text.substr(at, shortest + random() % (longest - shortest + 1)));
  }
  const double taken = median_microseconds([&] {
    lk::stop_matcher matcher = fresh;
    std::size_t shown = 0;
    for (const std::string_view piece : pieces) shown += matcher.feed(piece).size();
    if (shown + matcher.flush().size() != text.size()) throw std::runtime_error("some text did not come out");
  });
  return {.taken = taken, .bytes = static_cast<double>(text.size())};
}

void run(report& out, const options& /*chosen*/) {
  std::mt19937 random(1);
  const std::array loads{prose(random), endless_near_match(), abandoned_stops(random)};
  constexpr std::array<std::pair<std::size_t, std::size_t>, 3> piece_sizes{{{1, 1}, {1, 7}, {65536, 65536}}};

  out.start_table({.columns = {"1 byte", "1 to 7 bytes", "64 KiB"}, .decimals = 0, .megabytes_a_second = true});
  for (const stop_workload& load : loads) {
    out.line(load.name, [&](std::size_t column) {
      const auto [shortest, longest] = piece_sizes.at(column);
      timing time = time_text(lk::stop_matcher(load.stops), load.text, shortest, longest);
      const bool prose_in_tokens = &load == loads.data() && shortest != longest;
      if (prose_in_tokens) time.target = time.bytes / target_megabytes_a_second;
      return time;
    });
  }

  out.start_table({.columns = {"building the matcher"}, .decimals = 0});
  for (const stop_workload& load : loads) {
    out.line(load.name, [&](std::size_t /*column*/) {
      lk::stop_matcher matcher(load.stops);
      return timing{.taken = median_microseconds([&] { matcher = lk::stop_matcher(load.stops); })};
    });
  }
}

const register_suite registered({"stops", false, run});

}  // namespace
}  // namespace bench
