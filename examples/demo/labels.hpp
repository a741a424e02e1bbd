// The text behind rows and token ids.
#pragma once

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace demo {

/// Empty for a user's own logits. The texts come quoted and escaped, so that a token such as "\n" prints as text.
struct labels {
  std::vector<std::string> prompts;
  std::unordered_map<int, std::string> tokens;  ///< Only the likeliest.
};

inline labels read_gpt2_labels(const std::filesystem::path& folder) {
  std::ifstream prompts(folder / "gpt2_prompts.txt");
  std::ifstream tokens(folder / "gpt2_tokens.txt");
  if (!prompts || !tokens) throw std::runtime_error("cannot read the prompts and tokens in " + folder.string());

  labels found;
  std::string text;
  while (std::getline(prompts, text)) found.prompts.push_back(text);
  for (int id = 0; std::getline(tokens >> id >> std::ws, text);) found.tokens[id] = text;
  return found;
}

}  // namespace demo
