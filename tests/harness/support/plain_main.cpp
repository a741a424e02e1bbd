#include "support/doctest_main.hpp"

int main(int argc, char** argv) { return llmkit_test::run_tests(argc, argv); }
