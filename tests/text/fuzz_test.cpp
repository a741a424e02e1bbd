// Damaged text is refused in good order, or else is a chain like any other.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <llmkit/text.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "text/chains.hpp"

namespace llmkit_test {
namespace {

void damage(std::string& text, dice& luck) {
  constexpr std::string_view signs = "(){}|;:,=$.+-_ \t\n0123456789efEF\xEF\xBB\xBF\xC2\xA0";
  const auto anywhere = [&] { return static_cast<std::size_t>(luck.below(std::ssize(text) + 1)); };
  const std::size_t at = anywhere();
  switch (luck.below(6)) {
    case 0:
      text.erase(at, 1 + luck.below(4));
      break;
    case 1:
      text.insert(at, 1, signs[luck.below(signs.size())]);
      break;
    case 2:
      text.replace(at, 1, 1, static_cast<char>(luck.bits()));
      break;
    case 3:
      text.insert(at, luck.below(100), signs[luck.below(signs.size())]);
      break;
    case 4: {
      const std::size_t from = anywhere();
      text.insert(at, text.substr(from, luck.below(40)));
      break;
    }
    default:
      text.resize(at);
  }
}

TEST_CASE("damaged text") {
  int accepted = 0;
  int refused = 0;
  for (int number = 0; number < 300; ++number) {
    dice luck = dice_for(number);
    lk::bindings names;
    const std::string sound = print(random_chain(luck, 1 + luck.below(4)), names);
    for (int trial = 0; trial < 100; ++trial) {
      std::string text = sound;
      for (int faults = 1 + luck.below(3); faults > 0; --faults) damage(text, luck);
      INFO(text);
      const std::vector<char> exact(text.begin(), text.end());  // so that a sanitizer sees a read past the end
      lk::dynamic_chain chain;
      try {
        chain = parse({exact.data(), exact.size()}, names);
      } catch (const lk::parse_error& error) {
        const std::string_view message = error.what();
        CHECK(error.position() <= text.size());
        CHECK(message.size() < 320);
        CHECK(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; }));
        ++refused;
        continue;
      }
      CHECK(same(parse(print(chain, names), names), chain));
      ++accepted;
    }
  }
  CHECK(accepted > 300);
  CHECK(refused > 300);
}

}  // namespace
}  // namespace llmkit_test
