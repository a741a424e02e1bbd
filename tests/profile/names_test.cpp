#include <doctest/doctest.h>

#include "profile/viewing.hpp"

namespace llmkit_test {
namespace {

words in_each_format(std::string_view name) {
  words shown;
  for (const char* format : {"full", "file_function_line", "function_line", "File_Function"}) {
    shown.push_back(view(profile_of({node(name, kernel(1))}), {"-m", "count", "-f", format}).rows().back().substr(6));
  }
  return shown;
}

TEST_CASE("both of Proton's ways to write a place are shortened") {
  CHECK(in_each_format("/a/b.py:run@12") == words{"/a/b.py:run@12", "b.py:run@12", "run@12", "b.py:run"});
  CHECK(in_each_format("/a/b.py:12@run") == words{"/a/b.py:12@run", "b.py:12@run", "12@run", "b.py@run"});
  CHECK(in_each_format(R"(C:\\a\\b.py:12@run)") == words{R"(C:\a\b.py:12@run)", "b.py:12@run", "12@run", "b.py@run"});
}

TEST_CASE("C++ names are demangled, and never cut") {
  CHECK(in_each_format("_ZN2lk4scanIfEEvPT_") == words(4, "void lk::scan<float>(float*)"));
  CHECK(in_each_format("/a/k.cu:7@_ZN2lk3addEi")[2] == "7@lk::add(int)");
  CHECK(in_each_format("/a/k.cu:lk::operator/@7")[3] == "k.cu:lk::operator/");
  for (const char* name : {"lk::detail::run<a::b>", "f", "_Znot", "layer 3: read/write", "a::b@7"}) {
    CHECK(in_each_format(name) == words(4, name));
  }
}

TEST_CASE("patterns see a name both as stored and demangled") {
  const std::string json = profile_of({node("_ZN2lk3addEi", kernel(1)), node("other", kernel(1))});
  for (const char* pattern : {"lk::add", "_ZN2lk"}) CHECK(view(json, {"-i", pattern}).names() == "ROOT lk::add(int)");
}

TEST_CASE("a name cannot act on the terminal") {
  CHECK(in_each_format(R"(a\u001b[2J\n\u009bé)")[0] == R"(a\x1b[2J\x0a\x9bé)");
}

}  // namespace
}  // namespace llmkit_test
