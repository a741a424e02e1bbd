// Each request names its own stages, in its own order, as text. One call samples for all of them.
#include <array>
#include <cstdio>
#include <llmkit/llmkit.hpp>
#include <llmkit/text.hpp>

namespace lk = llmkit;

int main() {
  constexpr int batch = 3;
  constexpr int vocab = 4;
  constexpr int max_length = 2;
  const std::array<float, batch * vocab> logits{4, 3, 2, 1, 4, 3, 2, 1, 4, 3, 2, 1};
  const std::array<int, batch * max_length> seen{0, 0, 0, 1, 0, 0};
  constexpr int max_listed = 100;  // the ids that one request may list

  // Text cannot hold an address, so it refers to the server's arrays by name.
  lk::bindings names;
  names.bind("past", lk::history{.tokens = lk::rows(seen, batch, max_length)});

  const std::array<const char*, batch> texts{"top_k(1)", "presence_penalty(5, $past) | temperature(0)",
                                             "top_k(2) | ban([0, 3])"};
  lk::cpu on;
  std::array<lk::parsed_chain, batch> requests;  // each owns the lists that its text spells out
  std::array<lk::dynamic_chain, batch> chains;   // on a gpu these lie in device memory; cudaMemcpy replaces one
  for (int row = 0; row < batch; ++row) {
    requests[row] = lk::parsed_chain(on, texts[row], names);
    chains[row] = requests[row].chain();
    lk::validate(on, chains[row], batch);  // `sample` cannot check the chains that it finds in memory
  }

  const lk::row_chains each(lk::per_row(chains), max_length + max_listed);
  std::array<int, batch> tokens{};
  lk::sample(on, each, lk::rows(logits, batch, vocab), lk::rng{.seed = 42, .step = 0}, tokens);
  for (int row = 0; row < batch; ++row) std::printf("%s drew %d\n", texts[row], tokens[row]);

  try {
    requests[0] = lk::parsed_chain(on, "top_k(40) | temprature(0.8)", names);
  } catch (const lk::usage_error& error) {
    std::printf("%s\n", error.what());
  }
}
