// A stage that remembers what each row drew, and changes the scores of those ids alone.
#include <array>
#include <cstdio>
#include <llmkit/llmkit.hpp>

namespace lk = llmkit;

// A row's state. It is also the list of ids that the stage touches, each with an amount.
struct recent_tokens {
  int ids[3] = {-1, -1, -1};  // the newest first; an id outside the row is ignored

  // Never 0: a stage that touches nothing is off, and would not hear of the draw.
  LLMKIT_HOST_DEVICE static int size() { return 3; }
  LLMKIT_HOST_DEVICE lk::touch operator[](int age) const { return {ids[age], 1 / static_cast<float>(age + 1)}; }
};

// A token that was drawn loses `strength`, then half of it, then a third.
struct cooldown {
  float strength = 0;
  lk::row_state<recent_tokens> state;

  LLMKIT_HOST_DEVICE bool off(int row) const { return state[row] == nullptr; }

  LLMKIT_HOST_DEVICE recent_tokens touches(int row) const { return *state[row]; }
  static int max_touches() { return recent_tokens::size(); }

  // Runs on the touched ids only. The engine has added up the amounts of each.
  LLMKIT_HOST_DEVICE float operator()(float score, lk::coord /*at*/, lk::tally seen) const {
    return score - strength * seen.sum;
  }

  LLMKIT_HOST_DEVICE void after_draw(lk::coord token, float /*logprob*/) const {
    recent_tokens& recent = *state[token.row];
    recent = {{token.id, recent.ids[0], recent.ids[1]}};
  }

  void check(const lk::checker& call) const { call.require("cooldown: state", state); }
};

int main() {
  const std::array logits{5.0f, 3.5f, 2.25f, 0.0f};
  std::array<recent_tokens, 1> states{};

  lk::cpu on;
  auto chain = cooldown{6.0f, lk::per_row(states)} | lk::temperature(0);  // greedy, so alone it would repeat token 0
  std::printf("tokens:");
  for (int step = 0; step < 8; ++step) {
    int token = 0;
    lk::sample(on, chain, lk::rows(logits, 1, 4), lk::rng{.seed = 42, .step = step}, &token);
    std::printf(" %d", token);
  }
  std::printf("\n");
}
