#include <doctest/doctest.h>

#include <llmkit/profile/json_string.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "profile/scripted_clock.hpp"
#include "profile/viewing.hpp"
#include "view/table.hpp"

namespace llmkit_test {
namespace {

struct totals {
  double time = 0;
  double bytes = 0;
  double calls = 0;
};

struct random_program {
  std::mt19937 random;
  clock_script script = {};
  scripted_recorder recorder{{&script}};
  std::map<std::string, totals> by_path = {};
  double bytes_so_far = 0;

  int below(unsigned bound) { return static_cast<int>(random() % bound); }

  void run_scope(const std::string& outer_path) {
    const std::string name(1, static_cast<char>('a' + below(3)));
    const totals before{script.time, bytes_so_far};
    const int bytes = below(1000);
    const scripted_scope scope(recorder, name, {.bytes = bytes});
    bytes_so_far += bytes;
    for (int inner = outer_path.size() < 4 ? below(4) : 0; inner > 0; --inner) run_scope(outer_path + name);
    script.time += below(100);
    if (below(5) == 0) script.reached = script.time - below(300);

    totals& sum = by_path[outer_path + name];
    sum = {sum.time + script.time - before.time, sum.bytes + bytes_so_far - before.bytes, sum.calls + 1};
  }
};

TEST_CASE("what random programs record is what the viewer shows") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    random_program program{std::mt19937(seed)};
    for (int i = 0; i < 10; ++i) program.run_scope("");

    llmkit_view::notes caveats;
    const auto shown = llmkit_view::table_of(llmkit_view::parse_profile(program.recorder.json(), "random"),
                                             words{"time", "bytes", "calls"}, caveats);
    REQUIRE(shown.rows.size() == program.by_path.size() + 1);
    words paths{""};
    for (std::size_t i = 1; i < shown.rows.size(); ++i) {
      paths.push_back(paths[shown.rows[i].parent] + shown.rows[i].name);
      const totals& expected = program.by_path.at(paths.back());
      CHECK(shown.columns[0].cells[i].number == expected.time);
      CHECK(shown.columns[1].cells[i].number == expected.bytes);
      CHECK(shown.columns[2].cells[i].number == expected.calls);
    }
  }
}

TEST_CASE("any bytes make a name that strict JSON reads, and UTF-8 comes back unchanged") {
  constexpr std::string_view edges{"\0\n\x1f\"\\a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff",
                                   23};
  std::mt19937 random(1);
  int valid = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string name(1 + (random() % 4), ' ');
    for (char& c : name) c = edges[random() % edges.size()];
    const nlohmann::json read = nlohmann::json::parse(llmkit::detail::json_string(name));
    const bool is_utf8 = nlohmann::json::parse(nlohmann::json(name).dump(
                             -1, ' ', false, nlohmann::json::error_handler_t::ignore)) == name;
    CHECK((read == name) == is_utf8);
    valid += is_utf8 ? 1 : 0;
  }
  CHECK(valid > 1000);
}

}  // namespace
}  // namespace llmkit_test
