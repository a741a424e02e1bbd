// llmkit-bench. The cases, and their targets for an H200, are in the folder of each suite.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <exception>
#include <iostream>
#include <iterator>
#include <llmkit/profile/host_clock.hpp>
#include <llmkit/profile/stream_clock.hpp>
#include <string_view>
#include <thread>

#include "suite.hpp"

namespace bench {
namespace {

using llmkit::detail::refuse;

std::vector<suite> suites_to_run(const options& chosen) {
  int devices = 0;
  const bool has_gpu = cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
  std::vector<suite> running;
  for (const suite& each : suites()) {
    const bool named = std::ranges::count(chosen.suites, each.name) > 0;
    if (!named && !chosen.suites.empty()) continue;
    if (has_gpu || !each.needs_gpu) {
      running.push_back(each);
    } else if (named) {
      refuse("the suite ", each.name, " needs a GPU, and there is none");
    } else {
      std::cerr << "There is no GPU, so the suite " << each.name << " is left out.\n";
    }
  }
  return running;
}

void run_each(const std::vector<suite>& running, report& out, const options& chosen) {
  for (const suite& each : running) {
    // For a moment after a suite has freed its gigabytes, the GPU's memory is slower.
    if (each.needs_gpu && out.is_timing()) std::this_thread::sleep_for(std::chrono::seconds(1));
    out.start_suite(each.name);
    each.run(out, chosen);
  }
}

/// So that what has been measured is saved after Ctrl-C, and when the output's reader has gone. A second Ctrl-C kills.
void finish_in_order() {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int number : {SIGINT, SIGTERM}) {
    std::signal(number, [](int received) {
      is_interrupted = 1;
      std::signal(received, SIG_DFL);
    });
  }
}

void save_each_device(const report& out, const options& chosen, const llmkit::detail::device_description& gpu) {
  out.clear_progress();
  for (const bool on_gpu : {true, false}) {
    std::vector<result> results;
    std::ranges::copy_if(out.results(), std::back_inserter(results), [&](const result& each) {
      return std::ranges::find(suites(), each.suite, &suite::name)->needs_gpu == on_gpu;
    });
    if (results.empty()) continue;
    const auto device = on_gpu ? gpu : llmkit::detail::host_clock::describe();
    const auto missed = std::ranges::count_if(results, &timing::missed, &result::time);
    const std::string stem = save(results, device, chosen.results, on_gpu ? chosen.variant() : "");
    std::cout << '\n'
              << device.name << ": targets missed, marked *: " << missed << ". Saved " << stem << ".hatchet and .csv\n";
  }
}

void run(const options& chosen) {
  const std::vector<suite> running = suites_to_run(chosen);
  report out(chosen.only, std::cout, isatty(STDERR_FILENO) != 0 ? &std::cerr : nullptr);
  run_each(running, out, chosen);
  if (out.planned().empty()) refuse("no case is left to run; --list without --only names them all");
  if (chosen.list) {
    for (const std::string& name : out.planned()) std::cout << name << '\n';
    return;
  }

  prepare_folder(chosen.results);
  llmkit::detail::device_description gpu;  // now, since a GPU that has failed answers nothing
  if (std::ranges::any_of(running, &suite::needs_gpu)) gpu = llmkit::detail::stream_clock(nullptr).describe();
  finish_in_order();
  out.start_timing();
  std::exception_ptr failure;
  try {
    run_each(running, out, chosen);
  } catch (...) {  // what was measured until then is worth keeping
    failure = std::current_exception();
  }
  save_each_device(out, chosen, gpu);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  std::vector<std::string> names;
  for (const bench::suite& each : bench::suites()) names.push_back(each.name);
  if (const auto chosen = bench::parse_options(argc, argv, names)) bench::run(*chosen);
  return 0;
} catch (const std::exception& error) {
  constexpr std::string_view library = "llmkit: ";
  const std::string_view message = error.what();
  std::cerr << "llmkit-bench: " << message.substr(message.starts_with(library) ? library.size() : 0) << '\n';
  return 1;
}
