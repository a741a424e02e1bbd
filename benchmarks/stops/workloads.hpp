// Texts and stops to time. No stop occurs in its text, so that all of it is read.
#pragma once

#include <cstddef>
#include <iterator>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace bench {

inline constexpr std::size_t text_bytes = 16'000'000;
inline constexpr std::size_t stop_count = 100;

struct stop_workload {
  std::string name;
  std::vector<std::string> stops;
  std::string text;
};

inline std::vector<std::string> vocabulary() {
  std::istringstream prose(
      "The ferry left the harbour a little after seven, and by the time that the fog had lifted, most of its "
      "passengers were asleep. A woman in the café was working through a table of tides with a pencil. \"If we keep "
      "this speed,\" she said to nobody in particular, \"then the water at the bar will be 2.4 metres deep, which is "
      "not enough.\" The steward, who had heard such things before, asked whether she would like more tea. Question "
      "him as she might, he knew only that the captain had made the crossing 3,000 times — in every kind of weather — "
      "and that a sign above the bridge read 安全第一 in fading paint. User manuals, he added, are for people with "
      "<b>time</b> on their hands 🙂");
  return {std::istream_iterator<std::string>(prose), {}};
}

/// Words in random order, which a branch predictor cannot learn.
inline std::string random_prose(std::mt19937& random) {
  const std::vector<std::string> words = vocabulary();
  std::string text;
  while (text.size() < text_bytes) text += words[random() % words.size()] + (random() % 16 == 0 ? "\n" : " ");
  return text;
}

/// Chat markers, and headings that begin with the text's own words, so that much of it is held back for a while.
inline stop_workload prose(std::mt19937& random) {
  std::vector<std::string> stops = {"<|im_end|>", "<|endoftext|>", "</s>", "\nUser:", "\nQuestion:", "\n\n", "```"};
  const std::vector<std::string> words = vocabulary();
  while (stops.size() < stop_count) {
    stops.push_back(words[random() % words.size()] + " " + words[random() % words.size()] + ":");
  }
  return {"prose", stops, random_prose(random)};
}

/// Every stop is one byte short of matching at all times, and 10,000 bytes stay held.
inline stop_workload endless_near_match() {
  std::vector<std::string> stops;
  while (stops.size() < stop_count) stops.push_back(std::string(100 * (stops.size() + 1), 'a') + "b");
  return {"an endless near match", stops, std::string(text_bytes, 'a')};
}

/// The text spells random stops of 1,000 bytes but for their last, so it walks a trie far larger than the table.
inline stop_workload abandoned_stops(std::mt19937& random) {
  std::vector<std::string> stops(stop_count, std::string(1000, '.'));
  for (std::string& stop : stops) {
    for (std::size_t i = 0; i + 1 < stop.size(); ++i) stop[i] = static_cast<char>('a' + random() % 26);
  }
  std::string text;
  while (text.size() < text_bytes) text.append(stops[random() % stops.size()], 0, 999);
  return {"long stops, abandoned", stops, text};
}

}  // namespace bench
