// The names of other libraries are told what to write.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <fstream>
#include <llmkit/text/scanner.hpp>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "text/chains.hpp"

namespace llmkit_test {
namespace {

/// What follows the complaint about an unknown name in `text`, or "known" if there is no such complaint.
std::string advice_for(const std::string& text) {
  try {
    parse(text, arrays().names);
  } catch (const lk::parse_error& error) {
    const std::string message = error.what();
    if (const std::size_t end = message.find("'; "); end != std::string::npos) return message.substr(end + 3);
  }
  return "known";
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) parts.push_back(part);
  return parts;
}

/// The names that begin the code spans of a table's cell.
void add_names(const std::string& cell, const std::string& prefix, std::set<std::string>& names) {
  const std::vector<std::string> parts = split(cell, '`');
  for (std::size_t i = 1; i < parts.size(); i += 2) {
    const std::string name(parts[i].begin(), std::ranges::find_if_not(parts[i], lk::detail::text::is_name_letter));
    if (!name.empty()) names.insert({name, prefix + name});
  }
}

/// From the columns of other libraries, in the tables that set them beside one of llmkit.
std::set<std::string> names_in_the_manual() {
  std::set<std::string> names;
  std::vector<std::string> titles;
  std::ifstream page(LLMKIT_MIGRATING_PAGE);
  for (std::string line; std::getline(page, line) && line != "## Where results differ";) {
    const std::vector<std::string> cells = split(line, '|');
    if (!line.starts_with('|') || titles.empty()) {
      titles = line.starts_with('|') ? cells : std::vector<std::string>();
      continue;
    }
    for (std::size_t i = 0; i < std::min(cells.size(), titles.size()); ++i) {
      if (titles[i] == " llmkit ") continue;
      add_names(cells[i], titles[i].starts_with(" llama.cpp") ? "llama_sampler_init_" : "", names);
    }
  }
  return names;
}

TEST_CASE("every name in the manual's tables is a stage, or is told what to do") {
  const std::set<std::string> names = names_in_the_manual();
  CHECK(names.size() > 80);
  for (const std::string& name : names) {
    const std::string advice = advice_for(name + "(1)");
    INFO(name, ": ", advice);
    CHECK(!advice.starts_with("the nearest"));
    CHECK(!advice.starts_with("docs/text.md"));
  }
}

TEST_CASE("a name that looks like one stage and means another") {
  CHECK(advice_for("typ_p(0.9)") == "write typical(p)");
  CHECK(advice_for("Typical-P(0.9)") == "write typical(p)");
  CHECK(advice_for("greedy") == "write temperature(0)");
  CHECK(advice_for("temp_ext(1, 2, 3)") == "write dynamic_temperature(t, delta, exponent)");
  CHECK(advice_for("max_tokens(5)").starts_with("set max_new_tokens"));
  CHECK(advice_for("top_h(0.4)").starts_with("llmkit lacks that sampler"));
}

TEST_CASE("llama.cpp's functions") {
  CHECK(advice_for("llama_sampler_init_top_k(40)") == "write top_k, with the arguments in docs/text.md");
  CHECK(advice_for("llama_sampler_init_greedy()") == "write temperature(0)");
  CHECK(advice_for("llama_sampler_init_xtc(0.5, 0.1)") == "write xtc(threshold, probability), in that order");
  CHECK(advice_for("llama_sampler_init_mirostat(1)").starts_with("llmkit has only version 2"));
}

TEST_CASE("their arguments, where the stage has ours") {
  CHECK(advice_for("dry(1, $past, dry_range=0)") == "write dry's last_n=n, but -1 in place of 0");
  CHECK(advice_for("presence_penalty(1, $past, sustain_range=8)") == "write a penalty's sustain=n");
  CHECK(advice_for("top_k(dry_range=0)") == "it takes k");
  CHECK(advice_for("dynamic_temperature(temp=1)") == "it takes t, delta, exponent");
}

}  // namespace
}  // namespace llmkit_test
