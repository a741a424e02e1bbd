#include "support/draft_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "support/row_shapes.hpp"

namespace llmkit_test {
namespace {

/// A case's state and chain in a backend's memory.
struct stored_decoder {
  stored_decoder(backend& on, const draft_case& call)
      : memory(on),
        loop(memory, call.loop),
        states(memory.filled(call.loop.rows(), lk::mirostat_state{})),
        chain(call.settings.chain(loop.state().history(), states, memory)) {}

  void add_state_to(verdicts& result) const {
    result.sequences = loop.read();
    for (const lk::mirostat_state& each : memory.read(states)) result.mirostat_mus.push_back(each.mu);
  }

  arena memory;
  stored_loop loop;
  std::span<lk::mirostat_state> states;
  draft_chain chain;
};

matrix at_position(const draft_case& call, int position) {
  matrix rows;
  for (std::size_t row = position; row < call.logits.size(); row += call.length() + 1) rows.push_back(call.logits[row]);
  return rows;
}

/// Whether the draft's logits give its token no probability.
bool is_impossible(const draft_case& call, int row, int position) {
  const std::int64_t token = call.drafts[row * call.length() + position];
  const std::vector<float>& scores = call.draft_logits[row * call.length() + position];
  return token >= 0 && (token >= std::ssize(scores) || !(scores[token] > -INFINITY));
}

/// Advances by the tokens of `step(decoder, position)`. Rows stop once they leave their drafts.
template <class Step>
verdicts follow_drafts(backend& on, const draft_case& call, Step step) {
  const int rows = call.loop.rows();
  stored_decoder decoder(on, call);
  loop_case loop = call.loop;
  verdicts result{token_list(rows), token_list(rows, -1), std::vector<lk::row_status>(rows), {}, {}};
  for (int position = 0; position <= call.length(); ++position) {
    const std::vector<lk::mirostat_state> before = decoder.memory.read(decoder.states);
    draws drawn = step(decoder, position);
    std::vector<lk::mirostat_state> after = decoder.memory.read(decoder.states);
    for (int row = 0; row < rows; ++row) {
      const sequence_data* own = result.accepted[row] == position ? loop.running(row) : nullptr;
      if (own == nullptr) {
        drawn.tokens[row] = -1;
        after[row] = before[row];
        continue;
      }
      const std::size_t length = own->tokens.size();
      loop.append(row, drawn.tokens[row]);
      result.status[row] = result.status[row] | drawn.status[row];
      if (drawn.tokens[row] == lk::dead_token) result.next[row] = lk::dead_token;
      if (own->tokens.size() == length) continue;
      if (position < call.length() && drawn.tokens[row] == call.drafts[row * call.length() + position]) {
        ++result.accepted[row];
      } else {
        result.next[row] = drawn.tokens[row];
      }
    }
    decoder.memory.write(decoder.states, after);
    on.call(advance_call{decoder.memory.copy_of(drawn.tokens), decoder.loop.state()});
  }
  decoder.add_state_to(result);
  return result;
}

}  // namespace

dynamic_chain draft_settings::chain(const lk::history& past) const {
  return lk::repetition_penalty(penalty, past) | lk::temperature(temperature) | lk::top_k(k) | lk::top_p(p) |
         lk::xtc(0.05f, xtc_probability);
}

draft_chain draft_settings::chain(const lk::history& past, std::span<lk::mirostat_state> states, arena& memory) const {
  const auto no_slots = memory.filled(states.size(), -1);
  return lk::repetition_penalty(penalty, past) | lk::temperature(temperature) | lk::top_k(k) | lk::top_p(p) |
         lk::xtc(0.05f, xtc_probability) |
         lk::mirostat(4, 0.5f, has_mirostat ? lk::per_row(states) : lk::per_row(states, no_slots));
}

verdicts verify(backend& on, const draft_case& call) {
  const int rows = call.loop.rows();
  stored_decoder decoder(on, call);
  arena& memory = decoder.memory;
  const stored_ids accepted(memory, token_list(rows, unwritten), call.loop.wide);
  const stored_ids next(memory, token_list(rows, unwritten), !call.loop.wide);
  const auto status = memory.filled(rows, lk::row_status::refused);
  const auto as_output = [](auto ids) { return lk::detail::id_output(ids); };
  const auto as_table = [&](auto ids) { return any_id_matrix(lk::rows(ids, rows, call.length())); };
  verify_call arguments{.drafts = stored_ids(memory, call.drafts, call.loop.wide).visit(as_table),
                        .seed = call.seed,
                        .state = decoder.loop.state(),
                        .out = {accepted.visit(as_output), next.visit(as_output), status}};
  if (!call.draft_logits.empty()) {
    const stored_matrix of_draft(memory, call.draft_logits, {.type = dtype::bf16, .offset = 1, .gap = 2});
    arguments.draft_logits = std::get<lk::row_span<__nv_bfloat16>>(of_draft.view());
  }
  if (call.drafter) {
    const lk::decode_state& state = decoder.loop.state();
    arguments.drafter = call.drafter->chain(state.history());
    arguments.draft_noise = call.drafts_with_state_noise ? state.noise(call.seed) : lk::rng{call.seed, 0};
  }
  const any_chain chain = call.is_dynamic ? any_chain(dynamic_chain(decoder.chain)) : decoder.chain;
  on.verify(chain, stored_matrix(memory, call.logits, {.gap = call.loop.wide ? 1 : 0}).view(), arguments);
  verdicts result{accepted.read(), next.read(), memory.read(status), {}, {}};
  decoder.add_state_to(result);
  return result;
}

verdicts decode_plainly(backend& on, const draft_case& call) {
  return follow_drafts(on, call, [&](stored_decoder& decoder, int position) {
    const stored_draws out(decoder.memory, call.loop.rows());
    on.sample(dynamic_chain(decoder.chain), {stored_matrix(decoder.memory, at_position(call, position)).view()},
              decoder.loop.state().noise(call.seed), out.all());
    return out.read();
  });
}

draft_case random_drafts(backend& on, dice& random, int width) {
  const int rows = random.one_of({1, 3});
  const int length = random.one_of({1, 3, 4});
  draft_case call{.loop = random_loop(random, rows, std::min(width, 30)),
                  .settings = {.penalty = random.one_of({1.0f, 3.0f}),
                               .temperature = random.one_of({0.0f, 0.7f, 1.0f, 1.5f}),
                               .k = random.one_of({0, 0, 5, 50, 3000}),
                               .p = random.one_of({1.0f, 1.0f, 0.9f}),
                               .xtc_probability = random.one_of({0.0f, 0.0f, 0.5f}),
                               .has_mirostat = random.chance(0.3)},
                  .drafts = token_list(std::size_t{1} * rows * length, -1),
                  .seed = random.bits()};
  for (int row = 0; row < rows * (length + 1); ++row) {
    // A row that comes again shows whether a penalty sees the token before it.
    const bool repeats = row > 0 && random.chance(0.6);
    const char* shape = random.chance(0.1) ? random.one_of({"dead", "with NaN"}) : random.one_of({"peaked", "flat"});
    call.logits.push_back(repeats ? call.logits.back() : make_row(shape, width, random));
  }
  for (int position = 0; position < length; ++position) {
    const verdicts so_far = decode_plainly(on, call);
    for (int row = 0; row < rows; ++row) {
      const auto fault = random.one_of<std::int64_t>({-1, random.below(width), width, INT32_MAX});
      call.drafts[row * length + position] = random.chance(0.85) ? so_far.next[row] : fault;
    }
  }
  return call;
}

void add_draft_logits(draft_case& call, dice& random) {
  const int width = std::max(static_cast<int>(call.logits[0].size()) + random.one_of({0, 0, -1, 130}), 1);
  const double spread = random.one_of({0.0, 0.1, 2.0});
  for (std::size_t row = 0; row < call.logits.size(); ++row) {
    if (static_cast<int>(row) % (call.length() + 1) == call.length()) continue;
    std::vector<float>& scores = call.draft_logits.emplace_back(call.logits[row]);
    scores.resize(width, -3);
    for (float& score : scores) score = round_to(dtype::bf16, static_cast<float>(score + spread * random.normal()));
  }
}

verdicts check_rejection(backend& on, const draft_case& call) {
  const verdicts got = verify(on, call);
  // Replays its tokens: each must be one that the chain leaves, and all else must follow from them.
  verdicts replayed = follow_drafts(on, call, [&](stored_decoder& decoder, int position) {
    const stored_matrix logits(decoder.memory, at_position(call, position));
    const stored_draws out(decoder.memory, call.loop.rows());
    const lk::rng noise = decoder.loop.state().noise(call.seed);
    const stored_matrix left(decoder.memory, at_position(call, position));
    on.apply(dynamic_chain(decoder.chain), {logits.view()}, left.view(), noise);
    on.sample(dynamic_chain(decoder.chain), {logits.view()}, noise, out.all());
    draws drawn = out.read();
    const matrix scores = left.read();
    for (int row = 0; row < call.loop.rows(); ++row) {
      if (position < call.length() && is_impossible(call, row, position)) {
        drawn.status[row] = drawn.status[row] | lk::row_status::dead | lk::row_status::refused;
        drawn.tokens[row] = lk::dead_token;
      }
      if (position > got.accepted[row] || (position == got.accepted[row] && got.next[row] == -1)) continue;
      const std::int64_t token =
          position < got.accepted[row] ? call.drafts[row * call.length() + position] : got.next[row];
      const bool is_dead = lk::has(drawn.status[row], lk::row_status::dead);
      // The replay's own draws move mirostat's state another way.
      if (position == 0 || !call.settings.has_mirostat)
        CHECK((is_dead ? token == lk::dead_token : scores[row].at(token) > -INFINITY));

      drawn.tokens[row] = token;
    }
    return drawn;
  });
  replayed.mirostat_mus = got.mirostat_mus;
  CHECK(got == replayed);
  return got;
}

}  // namespace llmkit_test
