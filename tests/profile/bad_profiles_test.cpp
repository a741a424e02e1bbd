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
  check(profile_of({node("a", R"-("time (ns)": "5")-")}), R"-("time (ns)" is "5"; it must be a number)-");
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
