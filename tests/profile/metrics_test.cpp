#include <doctest/doctest.h>

#include "profile/viewing.hpp"
#include "view/peaks.hpp"

namespace llmkit_test {
namespace {

std::string two_kernels() {
  return profile_of({node("step", R"-("cpu_time (ns)": 9000)-",
                          {node("read", kernel(1000, R"("bytes": 500000, "flops": 7e9)")),
                           node("multiply", kernel(3000, R"("bytes": 300000, "flops8": 624e6, "flops16": 156e6)"))})});
}

TEST_CASE("the tree is printed with inclusive values, in any number of columns") {
  CHECK(view(two_kernels(), {"-m", "time/us,count,bytes"}).out ==
        "time/us  count       bytes  name\n"
        "  4.000  2.000  800000.000  ROOT\n"
        "  4.000  2.000  800000.000  └─ step\n"
        "  1.000  1.000  500000.000     ├─ read\n"
        "  3.000  1.000  300000.000     └─ multiply\n");
  CHECK(view(two_kernels()).out.starts_with("time/us   time/%  gbyte/s   util  name\n"));
}

TEST_CASE("util says when it leaves flops out, or takes the peak of another card") {
  CHECK(view(two_kernels(), {"-m", "util"}).warns("util leaves out flops of no stated width"));
  CHECK(view(two_kernels(), {"-m", "gflop/s"}).errors.empty());

  std::string json = profile_of({node("multiply", kernel(1000, R"("bytes": 1, "flops16": 156e6)"))});
  CHECK(view(json).errors.empty());
  json.replace(json.find("108"), 3, "56");
  CHECK(view(json).warns("those of a card with 108 multiprocessors, and it has 56"));
  CHECK(view(json, {"--html", "-"}).out.find("the peak flops are another card") != std::string::npos);
}

TEST_CASE("each metric has its formula, in any spelling") {
  const auto of_multiply = [](const std::string& metric) {
    const std::string row = view(two_kernels(), {"-m", metric}).rows().back();
    return row.substr(0, row.find(' '));
  };
  for (const char* name : {"time", "TIME", "time (ns)", "Time(NS)", "time/ns", "avg_time", "AVG_TIME/NS"}) {
    CHECK(of_multiply(name) == "3000.000");
  }
  for (const char* name : {"time/%", "Time (ns)/%", "time/ms/%"}) CHECK(of_multiply(name) == "75.000");
  CHECK(of_multiply("time/ms") == "0.003");
  CHECK(of_multiply("time/s") == "0.000");
  CHECK(of_multiply("byte/s") == "100000000000.000");
  CHECK(of_multiply("GByte/s") == "100.000");
  CHECK(of_multiply("tbyte/s") == "0.100");
  CHECK(of_multiply("tflop8/s") == "208.000");
  CHECK(of_multiply("gflop16/s") == "52000.000");
  CHECK(of_multiply("flop/s") == "0.000");
  CHECK(of_multiply("device_type") == "CUDA");
  CHECK(view(two_kernels(), {"-m", "avg_time/us", "-m", "tflop/s"}).rows()[0] == "2.000 1750.000 ROOT");
}

TEST_CASE("a metric that the root lacks is not added up") {
  CHECK(view(two_kernels(), {"-m", "cpu_time/us,cpu_time/%,avg_cpu_time/us"}).rows() ==
        words{"- - - ROOT", "9.000 100.000 4.500 step", "- - - read", "- - - multiply"});
  const words frames{node("a", R"("tokens": 2)", {node("b", R"("tokens": 6)")})};
  CHECK(view(profile_of(frames), {"-m", "tokens,tokens/%"}).rows()[1] == "2.000 25.000 a");
  CHECK(view(profile_of(frames, R"("tokens": 0)"), {"-m", "tokens,tokens/%"}).rows()[1] == "8.000 100.000 a");
}

TEST_CASE("the list has the stored metrics, and only those derived ones that can be shown") {
  const std::string list = view(two_kernels(), {"--list"}).out;
  CHECK(list.find("- time (ns)\n") < list.find("Exclusive"));
  CHECK(list.find("- cpu_time (ns)\n") > list.find("Exclusive"));
  CHECK(list.find("- flop16/s, gflop16/s, tflop16/s\n") != std::string::npos);
  CHECK(list.find("flop32") == std::string::npos);
}

TEST_CASE("util takes the larger of memory and arithmetic, with flops summed over their widths") {
  const outcome result = view(two_kernels(), {"-m", "util"});
  CHECK(result.rows() == words{"0.375 ROOT", "0.375 step", "0.500 read", "0.500 multiply"});
  CHECK(!result.warns("peak"));
}

TEST_CASE("work declared on a scope counts, on the device of the kernels around it") {
  const std::string json = profile_of({node("above", R"("bytes": 1e6)", {node("a", kernel(1000, "", "1"))}),
                                       node("b", kernel(4000), {node("below", R"("bytes": 1e6)")})});
  CHECK(view(json, {"-m", "util"}).rows() == words{"0.300 ROOT", "0.500 above", "0.000 a", "0.250 b", "- below"});

  const words on_both{node("a", kernel(1000, R"("bytes": 1e5)")), node("b", kernel(1000, "", "1"))};
  const outcome mixed = view(profile_of({node("both", R"("bytes": 1e6)", on_both)}), {"-m", "util"});
  CHECK(mixed.rows() == words{"- ROOT", "- both", "0.100 a", "0.000 b"});
  CHECK(mixed.warns("no single device"));
}

TEST_CASE("an unknown device gives what can be known, and says what cannot") {
  const outcome result =
      view(profile_of({node("a", kernel(1000, R"("bytes": 1e6, "flops8": 1e15)", "1"))}), {"-m", "util"});
  CHECK(result.rows().back() == "0.500 a");
  CHECK(result.warns("peak flops of CUDA 1 (sm_999) are unknown"));

  for (const char* work : {R"("bytes": 1e6)", R"("flops8": 1e6)"}) {
    const outcome undescribed = view(profile_of({node("a", kernel(1000, work, "7"))}), {"-m", "util"});
    CHECK(undescribed.rows().back() == "- a");
    CHECK(undescribed.warns("of CUDA 7"));
  }
}

TEST_CASE("peaks match the makers' figures") {
  const auto teraflops = [](const char* type, const char* arch, int multiprocessors, int megahertz, int width) {
    const llmkit_view::device which{
        .type = type, .arch = arch, .multiprocessors = multiprocessors, .clock_khz = std::int64_t{megahertz} * 1000};
    return doctest::Approx(llmkit_view::peak_flops(which, width).value_or(0) / 1e12).epsilon(0.003);
  };
  CHECK(teraflops("CUDA", "80", 108, 1410, 16) == 312);
  CHECK(teraflops("CUDA", "89", 128, 2520, 8) == 330.3);
  CHECK(teraflops("CUDA", "90", 114, 1755, 8) == 1513);
  CHECK(teraflops("CUDA", "100", 148, 1860, 8) == 4500);
  CHECK(teraflops("CUDA", "120", 170, 2407, 8) == 838);
  CHECK(teraflops("HIP", "gfx90a:sramecc+:xnack-", 220, 1700, 8) == 383);
  CHECK(teraflops("HIP", "gfx941", 304, 2100, 8) == 2614.9);
  CHECK(teraflops("HIP", "gfx942", 304, 2100, 16) == 1307.4);
  CHECK(teraflops("HIP", "gfx950", 256, 2400, 8) == 5033);
  CHECK(llmkit_view::peak_bandwidth({.memory_clock_khz = 2619000, .bus_bits = 5120}) == 3352.32e9);
}

TEST_CASE("Proton's own scopes and empty frames are hidden, and negative bytes are pointed out") {
  const outcome result = view(profile_of({node("__proton_launch_metadata", "", {node("helper", kernel(500))}),
                                          node("outer", "", {node("__proton_launch_metadata:k", kernel(1))}),
                                          node("wrapped", kernel(100, R"("bytes": -8)"))}),
                              {"-m", "time"});
  CHECK(result.rows() == words{"100.000 ROOT", "100.000 wrapped"});
  CHECK(result.warns("negative byte counts, first in \"wrapped\""));
}

}  // namespace
}  // namespace llmkit_test
