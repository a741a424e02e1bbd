#include "options.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <llmkit/engine/wide/tuning.hpp>

namespace bench {

std::optional<options> parse_options(int argc, const char* const* argv, const std::vector<std::string>& suites) {
  options chosen{.logits = LLMKIT_REAL_LOGITS};
  CLI::App app("Times llmkit through its public API, and saves a profile and a CSV file for each device.",
               "llmkit-bench");
  app.add_option("--suite", chosen.suites, "Run these suites; by default all that this machine can")
      ->delimiter(',')
      ->transform(CLI::IsMember(suites, CLI::ignore_case));
  app.add_option("--only", chosen.only,
                 "Run the cases whose names contain one of these, and those that set their targets");
  app.add_flag("--list", chosen.list, "Name the cases, and time none");
  app.add_option("--rows", chosen.rows, "The batch sizes or numbers of tokens, on the GPU")
      ->delimiter(',')
      ->check(CLI::Range(1, 16384));
  app.add_option("--width", chosen.width, "The vocabulary, or the width to select from")->check(CLI::Range(64, 262144));
  app.add_option("--k", chosen.k, "How many entries the suite sparse selects")->check(CLI::Range(1, 262144));
  app.add_flag("--in-step", chosen.in_step, "Time the suite sampling in a decode step, and not back to back");
  app.add_option("--logits", chosen.logits, "A .npy file for the cases on real logits")->type_name("FILE");
  app.add_option("--results", chosen.results, "Where to save")->type_name("FOLDER")->capture_default_str();
  app.add_option("--splits", chosen.splits, "For tuning samplers: the blocks that read a row, where the batch allows")
      ->check(CLI::Range(1, llmkit::detail::max_splits));
  app.add_option("--threads", chosen.threads, "For tuning samplers: the threads of a block")
      ->check(CLI::IsMember({32, 64, 128, 256, llmkit::detail::max_block_threads}));
  app.add_option("--shared-kib", chosen.shared_kib,
                 "Launch samplers as on a GPU with this much shared memory on a multiprocessor")
      ->check(CLI::Range(64, 1024));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  }
  if (chosen.in_step) {
    for (const std::string& suite : chosen.suites) {
      if (suite != "sampling") llmkit::detail::refuse("--in-step is for the suite sampling, and not for ", suite);
    }
    chosen.suites = {"sampling"};
    if (std::ranges::count(suites, "sampling") == 0) llmkit::detail::refuse("--in-step needs the suite sampling");
  }
  std::ranges::sort(chosen.rows);
  chosen.rows.erase(std::ranges::unique(chosen.rows).begin(), chosen.rows.end());
  return chosen;
}

}  // namespace bench
