// doctest's runner, which is compiled once for all test programs.
#pragma once

namespace llmkit_test {

/// Returns the exit status. A filter that matches no test is a failure, so that a renamed test cannot drop out unseen.
int run_tests(int argc, char** argv);

}  // namespace llmkit_test
