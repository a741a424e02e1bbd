#include "head/harness/head_cases.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/chooser.hpp"
#include "support/random_cases.hpp"

namespace llmkit_test {
namespace {

matrix normal_rows(dice& random, int count, int width, float deviation) {
  matrix rows(count, std::vector<float>(width));
  for (auto& row : rows) {
    for (float& value : row) value = deviation * static_cast<float>(random.normal());
  }
  return rows;
}

template <class Change>
void change_column(matrix& rows, int column, Change change) {
  for (auto& row : rows) row[column] = change(row[column]);
}

layout random_layout(dice& random) {
  const dtype type = random.one_of({dtype::f32, dtype::f16, dtype::bf16});
  return {.type = type, .offset = random.one_of({0, 0, 0, 1, 5}), .gap = random.one_of({0, 0, 8, 3})};
}

}  // namespace

head_case plain_head(dice& random, int vocab, int depth, int count, float deviation) {
  head_case made{.weights = normal_rows(random, vocab, depth, deviation / std::sqrt(static_cast<float>(depth)))};
  made.hidden = normal_rows(random, count, depth, 1);
  made.seed = random.bits();
  return made;
}

head_case random_head(dice& random, int vocab, int depth, int count) {
  head_case made = plain_head(random, vocab, depth, count, random.one_of({0.3f, 2.0f, 4.0f, 4.0f, 8.0f}));
  made.of_weights = random_layout(random);
  made.of_hidden = random_layout(random);
  const auto sometimes = [&](const char* trait, auto give) {
    if (!random.chance(0.3)) return;
    made.traits += std::string(trait) + "; ";
    give();
  };
  sometimes("outlying columns", [&] {
    for (int i = 0; i < 3; ++i) {
      const int column = random.below(depth);
      change_column(made.weights, column, [](float weight) { return weight * 40; });
      change_column(made.hidden, column, [](float value) { return value / 40; });
      change_column(made.hidden, random.below(depth), [](float value) { return value * 8; });
    }
  });
  sometimes("a large mean", [&] {
    for (int column = 0; column < depth; ++column) {
      const auto mean = static_cast<float>(5 * random.normal());
      change_column(made.weights, column, [&](float weight) { return weight + mean; });
    }
  });
  sometimes("constant columns", [&] {
    for (const float value : {0.0f, 0.0f, -3.0f})
      change_column(made.weights, random.below(depth), [&](float /*weight*/) { return value; });
  });
  sometimes("outlying tokens", [&] {
    for (const float factor : {0.0f, 0.01f, 3.0f, 10.0f}) {
      for (float& weight : made.weights[random.below(vocab)]) weight *= factor;
    }
  });
  sometimes("ties", [&] {
    const int distinct = 1 + vocab / random.one_of({2, 7, 300});
    const float change = random.one_of({0.0f, 1e-6f, 1e-2f});
    for (int token = distinct; token < vocab; ++token) {
      made.weights[token] = made.weights[token % distinct];
      made.weights[token][random.below(depth)] *= 1 + change;
    }
  });
  sometimes("a bias", [&] {
    made.bias = normal_rows(random, 1, vocab, 2).front();
    for (int i = 0; i < vocab / 10; ++i) made.bias[random.below(vocab)] = -INFINITY;
  });
  return made;
}

stored_head::stored_head(backend& on, const head_case& source)
    : plain(&on), memory(on), weights(memory, source.weights, source.of_weights), source_(&source) {
  head_arguments arguments{.weights = weights.view(), .seed = source.seed};
  if (!source.bias.empty() && source.of_weights.type == dtype::bf16) {
    arguments.bias = memory.copy_of(std::vector<__nv_bfloat16>(source.bias.begin(), source.bias.end()));
  } else if (!source.bias.empty()) {
    arguments.bias = memory.copy_of(source.bias);
  }
  if (source.seed % 2 == 0) {
    const std::size_t bytes = head_bytes(source.vocab(), std::ssize(source.weights.front()));
    arguments.memory = memory.uninitialised<std::byte>(bytes + 1).subspan(1);
  }
  head = make_head(on, arguments);
  head->hidden = stored_matrix(memory, source.hidden, source.of_hidden).view();
  head->rescored = rescored = memory.filled(source.count(), unwritten);
}

test_case stored_head::batch(dice& random) const {
  test_case call = random_batch_of(dtype::f32, random, 1, source_->count());
  call.rows.assign(source_->count(), std::vector<float>(source_->vocab()));
  call.rows = stored_case(*head, {.rows = call.rows}).apply();
  call.storage = {};
  call.shapes = source_->traits;
  return call;
}

std::vector<int> stored_head::check(const test_case& call) const {
  INFO(call);
  stored_case from_logits(*plain, call);
  stored_case from_head(*head, call);
  CHECK(difference(from_head.sample(), from_logits.sample()) == "");
  if (call.top) {
    for (const bool raw : {false, true})
      CHECK(difference(from_head.sample_and_score(*call.top, raw), from_logits.sample_and_score(*call.top, raw)) == "");
  }
  CHECK(difference(from_head.sample_tokens_only(), from_logits.sample_tokens_only()) == "");
  return memory.read(rescored);
}

void stored_head::overwrite(const matrix& changed) {
  const stored_matrix other(memory, changed, source_->of_weights);
  const auto copy = [&]<class View>(const View& to) {
    const auto from = std::get<View>(other.view());
    plain->copy(to.data_handle(), from.data_handle(), to.mapping().required_span_size() * sizeof(*to.data_handle()));
  };
  std::visit(copy, weights.view());
}

test_case with_serving_stages(test_case batch, dice& random) {
  chooser any(batch, random);
  const history past = any.past();
  const window counted{.skip_prompt = true, .counted_rows = any.rows, .counted_ids = any.width};
  const id_table few = any.ids(20);
  for (const stage& each : {bitmask(any.mask()), ban(any.ids(5)), logit_bias(few, any.biases(20)),
                            min_tokens(1000, any.ids(3), past), repetition_penalty(1.3f, past, {3, 16}),
                            presence_penalty(-0.5f, past), frequency_penalty(0.3f, past, counted), dry(0.8f, past)}) {
    if (random.chance(0.2)) batch.chain.push_back(each);
  }
  const stage cools = temperature(any.real({0, 1}, 0.3f, 1.1f));
  const bool cools_first = random.chance(0.7);
  if (cools_first) batch.chain.push_back(cools);
  if (random.chance(0.5)) batch.chain.push_back(top_k(any.whole({0, 1, 20, 50, 200, any.width})));
  if (random.chance(0.5)) batch.chain.push_back(top_p(any.real({1}, 0.3f, 0.95f)));
  if (random.chance(0.3)) batch.chain.push_back(min_p(any.real({0}, 0.02f, 0.3f)));
  if (!cools_first) batch.chain.push_back(cools);
  return batch;
}

double check_random_heads(backend& on, int heads, int chains, int most_vocab, test_case (*add_chain)(test_case, dice&),
                          int first_number) {
  int rows = 0;
  int in_full = 0;
  for (int number = first_number; number < first_number + heads; ++number) {
    dice random = dice_for(number);
    const int vocab = random.chance(0.7) ? most_vocab - random.below(most_vocab / 4) : random.one_of({1, 31, 33, 1000});
    const int depth = vocab > 1000 ? random.one_of({8, 24, 33}) : random.one_of({1, 127, 128, 264, 1000});
    const head_case source = random_head(random, vocab, depth, random.one_of({1, 2, 5}));
    const stored_head stored(on, source);
    const test_case batch = stored.batch(random);
    for (int chain = 0; chain < chains; ++chain) {
      INFO("head ", number, " of depth ", depth, ", chain ", chain);
      test_case call = add_chain(batch, random);
      call.as_row_chains = false;
      const std::vector<int> rescored = stored.check(call);
      if (vocab <= 1000) continue;
      rows += call.count();
      in_full += static_cast<int>(std::ranges::count(rescored, vocab));
    }
  }
  return static_cast<double>(in_full) / rows;
}

}  // namespace llmkit_test
