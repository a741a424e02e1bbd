#include <doctest/doctest.h>

#include <filesystem>

#include "profile/viewing.hpp"

namespace llmkit_test {
namespace {

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// The attribute's number in the first tag that begins with `tag`.
double number_after(const std::string& html, std::string_view tag, std::string_view attribute) {
  return std::stod(html.substr(html.find(attribute, html.find(tag)) + attribute.size()));
}

TEST_CASE("CSV has every digit, and names stay text") {
  const std::string json =
      profile_of({node(R"(=SUM(A1), \"x\")", R"("label": " @b")", {node("two\\nlines", kernel(0.0625))})});
  CHECK(view(json, {"--csv", "-", "-m", "time,label"}).out ==
        "id,parent,depth,name,\"time (ns)\",\"label\"\r\n"
        "0,,0,\"ROOT\",0.0625,\r\n"
        "1,0,1,\"'=SUM(A1), \"\"x\"\"\",0.0625,\"' @b\"\r\n"
        "2,1,2,\"two\nlines\",0.0625,\r\n");
}

TEST_CASE("CSV follows the filters and the comparison") {
  const temporary_folder folder;
  const std::string before = folder.write("a.json", profile_of({node("old", kernel(3))}));
  const std::string after = profile_of({node("hidden", kernel(1)), node("new", "", {node("k", kernel(4))})});
  CHECK(
      view(after, {"--csv", "-", "--diff", before, "-m", "count", "-e", "hid"}).out ==
      "id,parent,depth,name,state,\"count change\",\"count before\",\"count after\"\r\n"
      "0,,0,\"ROOT\",,1,1,2\r\n1,0,1,\"new\",added,1,,1\r\n2,1,2,\"k\",added,1,,1\r\n3,0,1,\"old\",removed,-1,1,\r\n");
}

TEST_CASE("the page holds the tree and the plots, and names stay text") {
  const std::string name = "<script>'&";
  const std::string json = profile_of({node(
      "step", "",
      {node(name, kernel(1000, R"("bytes": 1e3, "flops8": 624e6)")), node("copy", kernel(10, R"("bytes": 1)"))})});
  const std::string html = view(json, {"--html", "-"}).out;
  for (const char* absent : {"<script", "href=", "src=", "nan", "inf"}) CHECK(occurrences(html, absent) == 0);
  CHECK(occurrences(html, "&#60;script&#62;&#39;&#38;") == 5);  // a row, and a point and a key in each plot
  CHECK(occurrences(html, "<details") == 2);
  CHECK(occurrences(html, "</details>") == 2);
  CHECK(occurrences(html, "<li>step / copy ") == 1);
  CHECK(occurrences(html, "<figure>") == 2);
  CHECK(occurrences(html, "<circle") == 3);
  CHECK(occurrences(html, "624 Tflop/s at 624 kflop/B") == 2);
  // The kernel runs at the peak, so it lies on the roof's label's line.
  CHECK(number_after(html, "<circle", "cy='") == number_after(html, "class='roof'", " y='"));

  CHECK(occurrences(view(json, {"--html", "-", "-e", "<"}).out, "<circle") == 1);
  CHECK(occurrences(view(profile_of({node("a", kernel(1))}), {"--html", "-"}).out, "nothing to plot") == 1);
}

TEST_CASE("a large page starts folded, and says what its plot leaves out") {
  const std::string html =
      view(profile_of({node("many", "", words(2001, node("k", kernel(1, R"("bytes": 1)"))))}), {"--html", "-"}).out;
  CHECK(occurrences(html, "<details open>") == 1);
  CHECK(occurrences(html, "<circle") == 2000);
  CHECK(occurrences(html, "the 2000 longest of 2001 frames") == 1);
}

TEST_CASE("an export never replaces a profile, and a failure leaves the old export") {
  const temporary_folder folder;
  const std::string json = profile_of({node("a", kernel(1))});
  const std::string input = folder.write("run", json);
  const std::string other = folder.write("other", "\xEF\xBB\xBF\r\n" + json);
  const std::string table = folder.write("table.csv", "old");
  const std::string link = folder.path() / "link.csv";
  const std::string page = folder.path() / "page.html";
  std::filesystem::create_symlink(input, link);

  check_refusal(run_viewer({"--csv", link, input}), "names a profile");
  check_refusal(run_viewer({"--html", other, input}), "names a profile");
  check_refusal(run_viewer({"--csv", input, "--diff", input, other}), "names a profile");
  check_refusal(run_viewer({"--csv", "-", "--print-sorted", input}), "cannot share standard output");
  check_refusal(run_viewer({"--csv", page, "--html", page, input}), "the same file");
  check_refusal(run_viewer({"--csv", table, "-m", "speed", input}), "no metric");
  check_refusal(run_viewer({"--csv", folder.path() / "absent/table.csv", input}), "cannot be written");
  CHECK(contents_of(input) + contents_of(table) == json + "old");
  CHECK(contents_of(other).ends_with(json));

  CHECK(run_viewer({"--csv", table, "--html", page, input}).status == 0);
  CHECK(contents_of(table).starts_with("id,"));
  CHECK(contents_of(page).starts_with("<!doctype html>"));
}

}  // namespace
}  // namespace llmkit_test
