#include <doctest/doctest.h>

#include <filesystem>

#include "profile/viewing.hpp"
#include "view/profile.hpp"

namespace llmkit_test {
namespace {

TEST_CASE("a profile reads as other tools save it") {
  const std::string clean = profile_of({node("a", kernel(2000, R"("bytes": 1e6)"))});
  const words expected = view(clean).rows();
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : clean) windows += c == '\n' ? "\r\n" : std::string(1, c);
  CHECK(view(windows).rows() == expected);

  CHECK(view(R"-([{"frame": {"name": "ROOT"}, "metrics": null, "children": [{"frame": {"name": "a"}, "metrics":
    {"Time (us)": 2.0, "Bytes": 1e6, "DeviceId": 0, "DeviceType": "CUDA", "note": null, "shape": [2, NaN]}}]},
    {"CUDA": {"0": {"arch": 80, "bus_width": 4000.0, "memory_clock_rate": 1e6, "num_sms": null}}}])-")
            .rows() == expected);
  CHECK(view("[" + node("ROOT", "", {node("a", kernel(5))}) + "]", {"-m", "time"}).rows().front() == "5.000 ROOT");
}

TEST_CASE("a list where a number would add up is shown as it is, and leaves the rest") {
  const std::string json = profile_of({node("step", "", {node("list", kernel(1000, R"("bytes": [100, 300])"))}),
                                       node("plain", kernel(3000, R"("bytes": 600000)"))});
  const outcome usual = view(json);
  CHECK(usual.rows() == words{"4.000 100.000 - - ROOT", "1.000 25.000 - - step", "1.000 25.000 - - list",
                              "3.000 75.000 200.000 0.200 plain"});
  CHECK(usual.warns(R"(a value of "bytes" that is no number, first in "list")"));
  CHECK(view(json, {"-m", "bytes"}).rows() == words{"- ROOT", "- step", "[100,300] list", "600000.000 plain"});
  CHECK(view(json, {"-m", "bytes", "--csv", "-"}).out.find(R"("list","[100,300]")") != std::string::npos);
  CHECK(view(json, {"-m", "gbyte/s", "-t", "1"}).names() == "ROOT plain");
  check_refusal(view(json, {"-m", "bytes/%"}), "does not add up");

  const std::string page = view(json, {"--html", "-"}).out;
  CHECK(page.find("200 GB/s") != std::string::npos);
  CHECK(page.find("nan") == std::string::npos);

  const temporary_folder folder;
  const outcome change = view(profile_of({node("plain", kernel(3000, R"("bytes": 700000)"))}),
                              {"-m", "bytes", "-i", "plain", "--diff", folder.write("before", json)});
  CHECK(change.rows() == words{"- - 700000.000 ROOT", "100000.000 600000.000 700000.000 plain"});
  CHECK(change.warns("before has a value"));
}

TEST_CASE("so is any other value that is no number, in any metric that adds up") {
  for (const std::string value : {"[]", "[1.5]", R"("5")", "true"}) {
    CAPTURE(value);
    const std::string json = profile_of(
        {node("odd", kernel(1, R"("mine": )" + value)), node("plain", kernel(2, R"("mine": 7)"))}, R"("mine": 0)");
    const outcome result = view(json, {"-m", "time,mine"});
    CHECK(result.rows().front() == "3.000 - ROOT");
    CHECK(result.rows().back() == "2.000 7.000 plain");
    CHECK(result.warns("no number"));
  }
}

TEST_CASE("a broken profile gives one line that names the file and the cause") {
  const auto check = [](std::string_view json, std::string_view reason) {
    const outcome result = view(json);
    check_refusal(result, reason);
    CHECK(result.warns("run.hatchet: "));
  };
  const std::string whole = profile_of({node("a", kernel(1))});
  check("", "not valid JSON");
  check(whole.substr(0, whole.size() / 2), "not valid JSON");
  for (const char* other : {"{}", "[]", "[1]", "[{}, {}, {}]"}) check(other, "it is no profile");
  check("[{}]", "the root has no frame.name");
  check(profile_of({node("a", "", {"7"})}), "in the frame \"a\", a child has no frame.name");
  check(profile_of({R"({"frame": {"name": "a"}, "children": {}})"}), "children must be a list");
  check(profile_of({R"({"frame": {"name": "a"}, "metrics": []})"}), "metrics must be an object");
  check(profile_of({node("a", R"-("time (days)": 5)-")}), "must be in s, ms, us or ns");
  check(profile_of({}), "it has no time");
  check("[" + node("ROOT", "") + R"(, {"CUDA": {"0": {"num_sms": -1}}}])", "[1].CUDA.0.num_sms is -1");
  check(R"([{"llmkit_format": 2}])", "its format is 2; this viewer reads up to 1");

  const temporary_folder folder;
  check_refusal(run_viewer({folder.path()}), "it is a folder");
  check_refusal(run_viewer({folder.path() / "two\nlines"}), "there is no such file");
}

TEST_CASE("depth and size are limited") {
  const auto nested = [](int depth) {
    std::string json = node("k", kernel(1));
    for (int level = 1; level < depth; ++level) json = node("s", "", {json});
    return profile_of({json});
  };
  CHECK(view(nested(llmkit::max_scope_depth), {"-m", "time"}).rows().size() == llmkit::max_scope_depth + 1);
  CHECK(view(nested(llmkit::max_scope_depth), {"--html", "-"}).status == 0);
  check_refusal(view(nested(llmkit::max_scope_depth + 1)), "at most 1000 deep");
  check_refusal(view(std::string(1'000'000, '[')), "must nest at most");

  const temporary_folder folder;
  std::filesystem::resize_file(folder.write("huge", ""), llmkit_view::max_profile_bytes + 1);
  check_refusal(run_viewer({folder.path() / "huge"}), "at most 536870912");
}

}  // namespace
}  // namespace llmkit_test
