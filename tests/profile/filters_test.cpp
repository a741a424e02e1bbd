#include <doctest/doctest.h>

#include "profile/viewing.hpp"

namespace llmkit_test {
namespace {

std::string layers() {
  return profile_of(
      {node("attention", "", {node("scores", kernel(10), {node("mask", kernel(5))}), node("mix", kernel(40))}),
       node("mlp", "", {node("mix", kernel(30))})});
}

TEST_CASE("--include keeps the paths through a match, and --exclude drops a match with its children") {
  CHECK(view(layers(), {"-i", "scores"}).names() == "ROOT attention scores mask");
  CHECK(view(layers(), {"--include", ".*ix$"}).names() == "ROOT attention mix mlp mix");
  CHECK(view(layers(), {"-e", "sc|mlp"}).names() == "ROOT attention mix");
  CHECK(view(layers(), {"-i", "att", "-e", "mi"}).names() == "ROOT attention scores mask");
  CHECK(view(layers(), {"-e", "ix"}).rows().size() == 7);
  CHECK(view(layers(), {"-m", "time", "-e", "att"}).rows().front() == "85.000 ROOT");
}

TEST_CASE("--threshold reads the first metric, and keeps the way to what passes") {
  CHECK(view(layers(), {"-m", "time,count", "-t", "30"}).names() == "ROOT attention mix mlp mix");
  CHECK(view(layers(), {"-m", "count,time", "-t", "2"}).names() == "ROOT attention scores");
  CHECK(view(layers(), {"-m", "avg_time/ns", "-t", "35"}).names() == "ROOT attention mix");
}

TEST_CASE("--depth counts the root, and --print-sorted ranks what is shown") {
  CHECK(view(layers(), {"-d", "1"}).names() == "ROOT");
  CHECK(view(layers(), {"-d", "2"}).names() == "ROOT attention mlp");
  CHECK(view(layers(), {"-m", "time/%", "-i", "att", "--print-sorted"})
            .out.ends_with("name\n 64.706  attention\n 47.059  mix\n 17.647  scores\n  5.882  mask\n"));
}

TEST_CASE("a long name and a pattern that would backtrack take neither the stack nor long") {
  const std::string json = profile_of({node(std::string(100'000, 'a'), kernel(1)), node("ab", kernel(1))});
  CHECK(view(json, {"-i", "(a*)*b"}).names() == "ROOT ab");
}

TEST_CASE("--diff pairs frames by path, and marks those that only one profile has") {
  const temporary_folder folder;
  const std::string before = folder.write("before.hatchet", layers());
  const std::string after = profile_of({node("mlp", "", {node("mix", kernel(20)), node("mix", kernel(2))})});
  CHECK(view(after, {"--diff", before, "-m", "time"}).rows() ==
        words{"-63.000 85.000 22.000 ROOT", "-8.000 30.000 22.000 mlp", "-10.000 30.000 20.000 mix",
              "2.000 - 2.000 mix [added]", "-55.000 55.000 - attention [removed]", "-15.000 15.000 - scores [removed]",
              "-5.000 5.000 - mask [removed]", "-40.000 40.000 - mix [removed]"});
  CHECK(view(after, {"--diff", before, "-m", "time", "-t", "9", "-e", "att"}).names() == "ROOT mlp mix");
  CHECK(view(after, {"-diff", before, "-m", "avg_time"}).rows()[3] == "- - 2.000 mix [added]");
}

TEST_CASE("a bad flag gives one line that names it") {
  check_refusal(view(layers(), {"-i", "(open"}), "--include \"(open\" is not a valid regular expression");
  check_refusal(view(layers(), {"-e", "*"}), "--exclude \"*\" is not a valid");
  check_refusal(view(layers(), {"-e", std::string(4097, 'x')}), "at most 4096");
  CHECK(view(layers(), {"-e", std::string(4096, 'x')}).status == 0);
  check_refusal(view(layers(), {"-i", "ix"}), "matches no frame");
  check_refusal(view(layers(), {"-e", ".*"}), "leaves no frame");
  check_refusal(view(layers(), {"-t", "1e9"}), "reaches --threshold");
  check_refusal(view(layers(), {"-t", "much"}), "--threshold");
  check_refusal(view(layers(), {"-d", "0"}), "--depth is 0");
  check_refusal(view(layers(), {"-f", "short"}), "--format");
  check_refusal(view(layers(), {"-m", "speed"}), "no metric \"speed\"");
  check_refusal(view(layers(), {"-m", "time/h"}), "no metric \"time/h\"");
  check_refusal(view(layers(), {"-m", "gbyte/s"}), "gbyte/s needs the metric bytes");
  check_refusal(view(layers(), {"-m", "util/%"}), "does not add up");
  check_refusal(view(layers(), {"-m", "device_id/%"}), "does not add up");
  check_refusal(view(layers(), {"--fast"}), "--fast");
  check_refusal(run_viewer({}), "profile is required");
  CHECK(run_viewer({"--help"}).out.find("--threshold") != std::string::npos);
}

}  // namespace
}  // namespace llmkit_test
