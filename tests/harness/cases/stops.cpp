// The case `stop`.
#include <llmkit/decode/stop_matcher.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "cases/translate.hpp"

namespace llmkit_test::cases {
namespace {

std::string text_from(const json& bytes) {
  const auto numbers = numbers_from<unsigned char>(bytes);
  return {numbers.begin(), numbers.end()};
}

json bytes_of(std::string_view text) { return std::vector<unsigned char>(text.begin(), text.end()); }

}  // namespace

json answer_stop(const json& question) {
  std::vector<std::string> stops;
  for (const json& stop : question.at("stops")) stops.push_back(text_from(stop));
  lk::stop_matcher matcher(stops);

  json emitted = json::array();
  for (const json& piece : question.at("pieces")) {
    emitted.push_back(bytes_of(matcher.feed(text_from(piece))));
    if (matcher.stopped()) break;
  }
  const auto stop = matcher.matched_stop();
  return {{"emitted", emitted}, {"stop", stop ? json(*stop) : json(-1)}, {"rest", bytes_of(matcher.flush())}};
}

}  // namespace llmkit_test::cases
