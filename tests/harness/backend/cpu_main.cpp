#include "support/checks.hpp"
#include "support/doctest_main.hpp"

llmkit_test::backend& llmkit_test::under_test() {
  static const auto cpu = make_cpu_backend();
  return *cpu;
}

std::unique_ptr<llmkit_test::backend> llmkit_test::fresh_backend() { return make_cpu_backend(); }

int main(int argc, char** argv) { return llmkit_test::run_tests(argc, argv); }
