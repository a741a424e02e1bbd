// Speculative decoding: a cheap model drafts four tokens, and one pass of the target model checks them all.
// With `lk::gpu` and device memory, the calls are the same.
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

enum class method : std::uint8_t { plain, matching, rejection };

// In place of a model: the next token is likely near a multiple of the last. The draft model is less sure of that.
void run_model(int last, float sureness, std::span<float> logits) {
  for (int id = 0; float& logit : logits)
    logit = -sureness * std::abs(static_cast<float>(id++ - (37 * last + 11) % vocab));
}

struct outcome {
  std::vector<int> text;
  int passes = 0;  // of the target model
};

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
  const auto row_of = [](std::span<float> all, std::size_t position) { return all.subspan(position * vocab, vocab); };
  for (; finished == lk::finish_reason::none; ++result.passes) {
    int last = result.text[length - 1];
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
  std::printf("plain: %d passes of the target model\n", plain.passes);
  std::printf("matching: %d passes, %s tokens\n", matched.passes, matched.text == plain.text ? "the same" : "OTHER");
  std::printf("rejection: %d passes\n", generate(method::rejection).passes);
}
