#include "profile/viewing.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <llmkit/core/errors.hpp>
#include <sstream>

#include "view/run.hpp"

namespace llmkit_test {

using llmkit::detail::text_of;

std::string node(std::string_view name, std::string_view metrics, const words& children) {
  std::string json = text_of(R"({"frame": {"name": ")", name, R"("}, "metrics": {)", metrics, R"(}, "children": [)");
  for (const std::string& child : children) json += (&child == children.data() ? "" : ",\n") + child;
  return json + "]}";
}

std::string kernel(double nanoseconds, std::string_view more, std::string_view id) {
  return text_of(R"-("count": 1, "time (ns)": )-", nanoseconds, R"(, "device_type": "CUDA", "device_id": ")", id, "\"",
                 more.empty() ? "" : ", ", more);
}

std::string profile_of(const words& frames, std::string_view root_metrics) {
  return text_of("[", node("ROOT", root_metrics, frames), R"(, {"CUDA": {
    "0": {"arch": "80", "bus_width": 4000, "memory_clock_rate": 1000000, "clock_rate": 1410000, "num_sms": 108},
    "1": {"arch": "999", "bus_width": 8000, "memory_clock_rate": 1000000, "clock_rate": 1000000, "num_sms": 1}}}])");
}

words outcome::rows() const {
  REQUIRE_MESSAGE(status == 0, errors);
  words lines;
  std::istringstream text(out.substr(out.find('\n') + 1));
  for (std::string line; std::getline(text, line);) {
    std::istringstream parts(line);
    std::string& plain = lines.emplace_back();
    for (std::string part; parts >> part;) {
      if (part != "│" && part != "├─" && part != "└─") plain += (plain.empty() ? "" : " ") + part;
    }
  }
  return lines;
}

std::string outcome::names() const {
  std::string joined;
  for (const std::string& row : rows()) joined += (joined.empty() ? "" : " ") + row.substr(row.rfind(' ') + 1);
  return joined;
}

outcome run_viewer(const words& arguments) {
  std::vector<const char*> pointers{"llmkit-view"};
  for (const std::string& argument : arguments) pointers.push_back(argument.c_str());
  std::ostringstream out;
  std::ostringstream errors;
  const int status = llmkit_view::run(pointers, out, errors);
  return {status, out.str(), errors.str()};
}

outcome view(std::string_view json, words flags) {
  const temporary_folder folder;
  flags.push_back(folder.write("run.hatchet", json));
  return run_viewer(flags);
}

void check_refusal(const outcome& result, std::string_view reason) {
  INFO("wanted: ", std::string(reason), "; got: ", result.errors);
  CHECK(result.status == 1);
  CHECK(result.out.empty());
  CHECK(result.warns(reason));
  CHECK(std::ranges::count(result.errors, '\n') == 1);
}

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace llmkit_test
