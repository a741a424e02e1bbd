#include "support/doctest_main.hpp"

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

namespace llmkit_test {
namespace {

bool nothing_ran = false;

struct empty_run_listener : doctest::IReporter {
  explicit empty_run_listener(const doctest::ContextOptions& /*options*/) {}

  void test_run_end(const doctest::TestRunStats& run) override { nothing_ran = run.numTestCasesPassingFilters == 0; }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
};

REGISTER_LISTENER("empty_run", 0, empty_run_listener);

}  // namespace

int run_tests(int argc, char** argv) {
  doctest::Context context;
  context.setOption("abort-after", 20);  // one fault in the engine fails hundreds of random cases
  context.applyCommandLine(argc, argv);
  const int status = context.run();
  if (nothing_ran) std::cerr << "no test matches the filters\n";
  return nothing_ran ? 1 : status;
}

}  // namespace llmkit_test
