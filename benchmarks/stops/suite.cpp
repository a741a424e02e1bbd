// llmkit-bench-stops: how much text one core passes through a stop_matcher.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <llmkit/decode/stop_matcher.hpp>
#include <random>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "workloads.hpp"

namespace bench {
namespace {

namespace lk = llmkit;

constexpr int laps = 9;
constexpr double target_megabytes_a_second = 100;

double median_seconds(auto work) {
  std::array<double, laps> times{};
  for (double& seconds : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[laps / 2];
}

/// In pieces of `shortest` to `longest` bytes, which also cut characters apart.
double megabytes_a_second(const lk::stop_matcher& fresh, std::string_view text, std::size_t shortest,
                          std::size_t longest) {
  std::mt19937 random(2);
  std::vector<std::string_view> pieces;
  for (std::size_t at = 0; at < text.size(); at += pieces.back().size()) {
    pieces.push_back(text.substr(at, shortest + random() % (longest - shortest + 1)));
  }
  const double seconds = median_seconds([&] {
    lk::stop_matcher matcher = fresh;
    std::size_t shown = 0;
    for (const std::string_view piece : pieces) shown += matcher.feed(piece).size();
    if (shown + matcher.flush().size() != text.size()) throw std::runtime_error("some text did not come out");
  });
  return static_cast<double>(text.size()) / seconds / 1e6;
}

/// Prints a row of the table, and returns the speed with token-sized pieces.
double time_workload(const workload& load) {
  lk::stop_matcher matcher(load.stops);
  const double building = median_seconds([&] { matcher = lk::stop_matcher(load.stops); });
  const double in_tokens = megabytes_a_second(matcher, load.text, 1, 7);
  std::printf("%-24s %10.0f %14.0f %10.0f %16.0f\n", load.name.c_str(), megabytes_a_second(matcher, load.text, 1, 1),
              in_tokens, megabytes_a_second(matcher, load.text, 65536, 65536), building * 1e6);
  return in_tokens;
}

void run() {
  std::printf("One core, %zu stops. MB/s by the size of the pieces: the median of %d laps over %zu MB.\n\n", stop_count,
              laps, text_bytes / 1'000'000);
  std::printf("%-24s %10s %14s %10s %16s\n", "", "1 byte", "1 to 7 bytes", "64 KiB", "building, us");
  std::mt19937 random(1);
  const double usual = time_workload(prose(random));
  time_workload(endless_near_match());
  time_workload(abandoned_stops(random));
  std::printf("\nTarget for prose in pieces of 1 to 7 bytes: at least %.0f MB/s, %s\n", target_megabytes_a_second,
              usual >= target_megabytes_a_second ? "met" : "MISSED");
}

}  // namespace
}  // namespace bench

int main() try { bench::run(); } catch (const std::exception& error) {
  std::fprintf(stderr, "llmkit-bench-stops: %s\n", error.what());
  return 1;
}
