#include <cstddef>
#include <iostream>

#include "run.hpp"

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  return llmkit_view::run({argv, static_cast<std::size_t>(argc)}, std::cout, std::cerr);
}
