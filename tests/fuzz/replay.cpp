// Stands in for libFuzzer: gives a target each file of a folder, and each beginning of it.
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "fuzz/target.hpp"

int main(int argc, char** argv) {
  llmkit_test::require(argc == 2 && !std::filesystem::is_empty(argv[1]));
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(argv[1])) {
    std::cerr << path.filename() << '\n';
    std::ifstream file(path, std::ios::binary);
    llmkit_test::require(file.is_open());
    const std::string input(std::istreambuf_iterator<char>(file), {});
    for (std::size_t size = 0; size <= input.size(); ++size) llmkit_test::try_input(input.substr(0, size));
  }
}
