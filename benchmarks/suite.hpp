// A group of cases. Each that is compiled in registers itself.
#pragma once

#include <string>
#include <vector>

#include "options.hpp"
#include "report.hpp"

namespace bench {

struct suite {
  std::string name;
  bool needs_gpu;
  void (*run)(report& out, const options& chosen);
};

inline std::vector<suite>& suites() {
  static std::vector<suite> compiled;
  return compiled;
}

struct register_suite {
  explicit register_suite(const suite& one) { suites().push_back(one); }
};

}  // namespace bench
