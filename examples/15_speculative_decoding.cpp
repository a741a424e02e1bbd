// Speculative decoding: a cheap model drafts four tokens, or a tree of them, and one pass of the target checks them
// all. With `lk::gpu` and device memory, the calls are the same.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <llmkit/decode.hpp>
#include <span>
#include <vector>

namespace lk = llmkit;

constexpr int vocab = 500;
constexpr int draft_length = 4;
constexpr int new_tokens = 400;
constexpr int our_seed = 42;

enum class method : std::uint8_t { plain, matching, rejection, tree };

// In place of a model: the next token is likely near a multiple of the last. The draft model is less sure of that.
void run_model(int last, float sureness, std::span<float> logits) {
  for (int id = 0; float& logit : logits)
    logit = -sureness * std::abs(static_cast<float>(id++ - (37 * last + 11) % vocab));
}

std::span<float> row_of(std::span<float> all, std::size_t index) { return all.subspan(index * vocab, vocab); }

struct outcome {
  std::vector<int> text;
  int passes = 0;  // of the target model
};

// Each node above the leaves has the draft model's two likeliest tokens as its children.
void verify_a_tree(lk::cpu& on, const auto& chain, const lk::decode_state& state, int last) {
  constexpr int nodes = (2 << draft_length) - 1;
  std::vector<int> tokens{last};
  std::vector<int> parents{-1};
  std::vector<float> draft_logits(vocab);
  std::vector<float> logits(std::size_t{nodes} * vocab);
  for (int node = 0; node < nodes; ++node) {
    run_model(tokens[node], 1.0f, row_of(logits, node));  // a real target lets each node attend to its ancestors
    if (tokens.size() == nodes) continue;
    run_model(tokens[node], 0.6f, draft_logits);
    int drawn = 0;
    int likeliest[2];
    lk::sample(on, lk::temperature(0), lk::rows(draft_logits, 1, vocab), {our_seed, 0},
               {.tokens = &drawn, .top_ids = lk::rows(likeliest, 1, 2), .raw = true});
    tokens.insert(tokens.end(), {likeliest[0], likeliest[1]});
    parents.insert(parents.end(), {node, node});
  }

  int accepted = 0;
  int next = 0;
  int path[draft_length + 1];
  lk::verify_tree(on, chain, lk::rows(logits, nodes, vocab),
                  {.tokens = lk::rows(tokens, 1, nodes), .parents = lk::rows(parents, 1, nodes)}, our_seed, state,
                  {.accepted = &accepted, .next = &next, .path = lk::rows(path, 1, draft_length + 1)});
  // A real loop now keeps the nodes `path[0]` to `path[accepted]` in its cache, and drops the others.
}

outcome generate(method how) {
  outcome result{.text = std::vector<int>(1 + new_tokens)};  // the prompt is the token 0
  int length = 1;
  lk::finish_reason finished{};
  const lk::decode_state state{
      .tokens = lk::rows(result.text, 1, 1 + new_tokens), .lengths = &length, .finished = &finished};
  const auto chain = lk::repetition_penalty(1.2f, state.history()) | lk::top_k(20);

  const auto draft_chain = lk::temperature(0.9f) | lk::top_k(20);
  lk::cpu on;
  std::vector<int> draft(draft_length);
  std::vector<float> draft_logits(std::size_t{draft_length} * vocab);
  std::vector<float> logits(std::size_t{draft_length + 1} * vocab);
  for (; finished == lk::finish_reason::none; ++result.passes) {
    int last = result.text[length - 1];
    if (how == method::tree) {
      verify_a_tree(on, chain, state, last);
      continue;
    }

    run_model(last, 1.0f, row_of(logits, 0));
    int next = 0;
    if (how == method::plain) {
      lk::sample(on, chain, lk::rows(logits, 1, vocab), state.noise(our_seed), &next);
      lk::advance(on, std::span(&next, 1), state);
      continue;
    }

    // The draft draws with the seed and steps that the target will have. For matching, that makes it agree more often.
    for (int position = 0; position < draft_length; ++position) {
      run_model(last, 0.6f, row_of(draft_logits, position));
      lk::sample(on, draft_chain, lk::rows(row_of(draft_logits, position), 1, vocab), {our_seed, length + position},
                 &last);
      draft[position] = last;
      run_model(last, 1.0f, row_of(logits, position + 1));  // a real target does all positions in its one pass
    }

    int accepted = 0;
    const auto target = lk::rows(logits, draft_length + 1, vocab);
    const auto drafted = lk::rows(draft, 1, draft_length);
    if (how == method::matching) {
      lk::verify_by_matching(on, chain, target, drafted, our_seed, state, {.accepted = &accepted, .next = &next});
    } else {
      const lk::drafter source{draft_chain, lk::rows(draft_logits, draft_length, vocab), lk::rng{our_seed, length}};
      lk::verify_by_rejection(on, chain, target, drafted, source, our_seed, state,
                              {.accepted = &accepted, .next = &next});
    }
    // A real loop now drops all but `accepted` of the draft's positions from both models' caches.
  }
  return result;
}

int main() {
  const outcome plain = generate(method::plain);
  const outcome matched = generate(method::matching);
  const outcome of_tree = generate(method::tree);
  const auto compared = [&](const outcome& other) { return other.text == plain.text ? "the same" : "OTHER"; };
  std::printf("plain: %d passes of the target model; a tree: %d passes, %s tokens\n", plain.passes, of_tree.passes,
              compared(of_tree));
  std::printf("matching: %d passes, %s tokens\n", matched.passes, compared(matched));
  std::printf("rejection: %d passes\n", generate(method::rejection).passes);
}
