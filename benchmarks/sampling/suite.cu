// Times the operations through the public API. The cases, and their targets for an H100, are in cases/.
#include <bit>
#include <charconv>
#include <cstdio>
#include <exception>
#include <llmkit/llmkit.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cases/cases.cuh"
#include "inputs.cuh"
#include "npy.hpp"
#include "table.cuh"

namespace lk = llmkit;

namespace {

constexpr const char* usage =
    "usage: llmkit-bench [--only TEXT] [--splits N] [--threads N] [--logits FILE.npy]\n"
    "  --only     run the cases whose name contains TEXT, and those that their targets come from\n"
    "  --splits   for tuning: read each row with N blocks (1 to 32), where the batch allows it\n"
    "  --threads  for tuning: give each block N threads (a power of two from 32 to 512)\n"
    "  --logits   the rows for the cases on real logits\n";

struct options {
  std::string only;
  lk::detail::launch_shape shape{.threads = 0, .splits = 0};
  std::string logits = LLMKIT_REAL_LOGITS;
};

int parse_number(const std::string& flag, std::string_view value, int least, int most) {
  int number = 0;
  const char* end = std::to_address(value.end());
  if (std::from_chars(std::to_address(value.begin()), end, number).ptr != end || number < least || number > most) {
    throw std::invalid_argument(flag + " is '" + std::string(value) + "'; it must be " + std::to_string(least) +
                                " to " + std::to_string(most));
  }
  return number;
}

options parse(const std::vector<std::string_view>& arguments) {
  options chosen;
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const std::string flag(arguments[i]);
    const auto value = [&] {
      if (i + 1 == arguments.size()) throw std::invalid_argument(flag + " needs a value");
      return arguments[i + 1];
    };
    if (flag == "--only") {
      chosen.only = value();
    } else if (flag == "--logits") {
      chosen.logits = value();
    } else if (flag == "--splits") {
      chosen.shape.splits = parse_number(flag, value(), 1, lk::detail::max_splits);
    } else if (flag == "--threads") {
      chosen.shape.threads = parse_number(flag, value(), 32, lk::detail::max_block_threads);
      if (!std::has_single_bit(static_cast<unsigned>(chosen.shape.threads))) {
        throw std::invalid_argument("--threads is '" + std::string(value()) + "'; it must be a power of two");
      }
    } else {
      throw std::invalid_argument("unknown argument '" + flag + "'; try --help");
    }
  }
  return chosen;
}

void run(const options& chosen) {
  const npy::array real = npy::read(chosen.logits);
  const auto width = static_cast<int>(real.width());
  if (width > 262144) throw std::invalid_argument("--logits has rows wider than 262144");

  bench::inputs in(width);
  bench::table table(chosen.only, chosen.shape, {in.copy_of(real.values), static_cast<int>(real.rows())});
  bench::time_top_k(table, in);
  bench::time_without_top_k(table, in);
  bench::time_penalties_and_masks(table, in);
  bench::time_all_on(table, in);
  bench::time_score_tokens(table, in);
  bench::time_perplexity(table, in);
  bench::time_drafts(table, in);
  bench::time_dynamic(table, in);
  bench::time_row_chains(table, in);
  std::printf("\nTargets missed: %d\n", table.misses());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--help") {
    std::printf("%s", usage);
    return 0;
  }
  const options chosen = parse(arguments);
  bench::require_gpu();
  run(chosen);
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "llmkit-bench: %s\n", error.what());
  return 1;
}
