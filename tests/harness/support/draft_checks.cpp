#include "support/draft_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace llmkit_test {
namespace {

using mask_rows = std::vector<std::vector<std::uint32_t>>;

lk::row_span<std::uint32_t> stored_masks(arena& memory, const mask_rows& masks) {
  std::vector<std::uint32_t> words;
  for (const auto& mask : masks) words.insert(words.end(), mask.begin(), mask.end());
  return lk::rows(memory.copy_of(words), std::ssize(masks), std::ssize(masks.at(0)));
}

/// A case's state and chain in a backend's memory.
struct stored_decoder {
  stored_decoder(backend& on, const draft_case& call)
      : memory(on),
        loop(memory, call.loop),
        state(loop.state()),
        states(memory.filled(call.loop.rows(), lk::mirostat_state{})),
        fixed(call.settings.chain(state.history(), states, memory)) {
    const lk::history past = state.history();
    if (call.has_counts) {
      const std::int64_t slots = std::ssize(call.loop.sequences);
      const std::int64_t width = std::ssize(call.logits[0]);
      std::vector<std::uint16_t> counts(slots * width);
      for (std::size_t i = 0; i < counts.size(); i += 7) counts[i] = 1;
      auto table = lk::per_row(lk::rows(memory.copy_of(counts), slots, width));
      table.slots = state.slots;
      state.counts = {table};
      dynamic |= lk::frequency_penalty(2, state.counts, {.skip_prompt = true});
    }
    if (call.reads_all_history) {
      const auto pairs = memory.copy_of<int>({0, 1, 1, 2, 2, 0});
      dynamic |= lk::dry(2, past, {.allowed_length = 1}) | lk::no_repeat_ngram(3, past) |
                 lk::presence_penalty(1, past, {.sustain = 1, .decay = 3}) | lk::min_tokens(2, pairs, past) |
                 lk::sequence_bias({pairs, memory.copy_of<int>({2, 4, 6})}, memory.filled(3, 5.0f), past);
    }
    dynamic |= call.settings.has_mirostat ? dynamic_chain(fixed) : call.settings.chain(past);
  }

  void add_state_to(verdicts& result) const {
    result.sequences = loop.read();
    for (const lk::mirostat_state& each : memory.read(states)) result.mirostat_mus.push_back(each.mu);
  }

  arena memory;
  stored_loop loop;
  lk::decode_state state;
  std::span<lk::mirostat_state> states;
  draft_chain fixed;
  dynamic_chain dynamic;  ///< Without the masks.
};

template <class T>
std::vector<T> entries_at(const std::vector<T>& all, const token_list& indices) {
  std::vector<T> some;
  for (std::size_t i = 0; i < indices.size() && !all.empty(); ++i) some.push_back(all.at(indices[i]));
  return some;
}

/// Takes out the padding at the end of each draft, with its rows, and returns the offsets.
token_list make_ragged(draft_case& call) {
  token_list offsets{0};
  token_list entries;
  token_list rows;
  for (int row = 0; row < call.loop.rows(); ++row) {
    int size = call.length();
    // The harness stores no empty matrix.
    const int least = call.is_tree() || row == 0 ? 1 : 0;
    while (size > least && call.drafts[row * call.length() + size - 1] == -1) --size;
    for (int i = 0; i < size; ++i) entries.push_back(row * call.length() + i);
    for (int i = 0; i < size + call.nodes() - call.length(); ++i) rows.push_back(row * call.nodes() + i);
    offsets.push_back(std::ssize(entries));
  }
  call.drafts = entries_at(call.drafts, entries);
  call.parents = entries_at(call.parents, entries);
  call.draft_logits = entries_at(call.draft_logits, entries);
  call.logits = entries_at(call.logits, rows);
  call.masks = entries_at(call.masks, rows);
  return offsets;
}

/// Whether the draft's logits give its token no probability.
bool is_impossible(const draft_case& call, int row, int position) {
  const std::int64_t token = call.drafts[row * call.length() + position];
  const std::vector<float>& scores = call.draft_logits[row * call.length() + position];
  return token >= 0 && (token >= std::ssize(scores) || !(scores[token] > -INFINITY));
}

bool has_faulty_tree(const draft_case& call, int row) {
  for (int node = 0; call.is_tree() && node < call.nodes(); ++node) {
    const std::int64_t parent = call.parents[row * call.nodes() + node];
    const bool precedes = node == 0 ? parent == -1 : parent >= 0 && parent < node;
    if (call.drafts[row * call.nodes() + node] >= 0 && !precedes) return true;
  }
  return false;
}

/// Or -1.
int child_holding(const draft_case& call, int row, int node, std::int64_t token) {
  if (!call.is_tree()) return node < call.length() && call.drafts[row * call.length() + node] == token ? node + 1 : -1;
  for (int child = 1; child < call.nodes(); ++child) {
    if (call.parents[row * call.nodes() + child] == node && call.drafts[row * call.nodes() + child] == token)
      return child;
  }
  return -1;
}

int positions_of(const draft_case& call) { return call.is_tree() ? call.path_width : call.nodes(); }

/// Moves a row on to the child that holds the token which has just joined it, or else ends its walk.
void descend(const draft_case& call, int row, std::int64_t token, std::int64_t& logits_row, verdicts& result) {
  const int node = static_cast<int>(logits_row % call.nodes());
  const int child = result.accepted[row] + 1 < positions_of(call) ? child_holding(call, row, node, token) : -1;
  if (child < 0) {
    result.next[row] = token;
    return;
  }
  ++result.accepted[row];
  logits_row += child - node;
  if (call.is_tree()) result.paths[std::int64_t{row} * call.path_width + result.accepted[row]] = child;
}

/// What plain decoding has at one position.
struct plain_step {
  int position = 0;
  matrix logits;
  dynamic_chain chain;
  lk::rng noise;
};

/// Advances by the tokens of `draw(memory, step)`. Rows stop once they leave their drafts.
template <class Draw>
verdicts follow_drafts(backend& on, const draft_case& call, Draw draw) {
  const int rows = call.loop.rows();
  const int positions = positions_of(call);
  stored_decoder decoder(on, call);
  loop_case loop = call.loop;
  verdicts result{token_list(rows), token_list(rows, -1), std::vector<lk::row_status>(rows)};
  result.paths.resize(std::size_t{1} * rows * call.path_width, -1);
  token_list logits_rows(rows);
  for (int row = 0; row < rows; ++row) logits_rows[row] = std::int64_t{row} * call.nodes();

  for (int position = 0; position < positions && position <= std::ranges::max(result.accepted); ++position) {
    plain_step step{position, entries_at(call.logits, logits_rows), decoder.dynamic, decoder.state.noise(call.seed)};
    if (!call.masks.empty())
      step.chain = lk::bitmask(stored_masks(decoder.memory, entries_at(call.masks, logits_rows))) | step.chain;
    const std::vector<lk::mirostat_state> before = decoder.memory.read(decoder.states);
    draws drawn = draw(decoder.memory, step);
    std::vector<lk::mirostat_state> after = decoder.memory.read(decoder.states);
    for (int row = 0; row < rows; ++row) {
      sequence_data* own = result.accepted[row] == position ? loop.running(row) : nullptr;
      if (own == nullptr || has_faulty_tree(call, row)) {
        drawn.tokens[row] = -1;
        after[row] = before[row];
        continue;
      }
      result.status[row] = result.status[row] | drawn.status[row];
      if (call.is_tree() && position == 0) result.paths[std::int64_t{row} * call.path_width] = 0;
      const std::size_t length = own->tokens.size();
      loop.append(row, drawn.tokens[row]);
      if (drawn.tokens[row] == lk::dead_token) result.next[row] = lk::dead_token;
      if (own->tokens.size() > length) descend(call, row, drawn.tokens[row], logits_rows[row], result);
    }
    decoder.memory.write(decoder.states, after);
    on.call(advance_call{decoder.memory.copy_of(drawn.tokens), decoder.state});
  }

  decoder.add_state_to(result);
  for (int row = 0; row < rows; ++row) {
    if (loop.running(row) == nullptr || !has_faulty_tree(call, row)) continue;
    result.next[row] = lk::dead_token;
    result.status[row] = lk::row_status::dead | lk::row_status::refused;
    result.sequences[loop.running(row) - loop.sequences.data()].finished = lk::finish_reason::no_token;
  }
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

verdicts verify(backend& on, const draft_case& padded) {
  const int rows = padded.loop.rows();
  const bool wide = padded.loop.wide;
  draft_case call = padded;
  stored_decoder decoder(on, call);
  arena& memory = decoder.memory;
  const stored_ids offsets(memory, call.is_ragged ? make_ragged(call) : token_list{}, !wide);
  const auto as_rows = [&](const token_list& list) {
    return stored_ids(memory, list, wide).visit([&](auto ids) -> lk::ragged_rows {
      if (!call.is_ragged) return lk::rows(ids, rows, padded.length());
      return offsets.visit([&](auto each) { return lk::ragged(ids, each, padded.length()); });
    });
  };
  const stored_ids accepted(memory, token_list(rows, unwritten), wide);
  const stored_ids next(memory, token_list(rows, unwritten), !wide);
  const stored_ids paths(memory, token_list(std::size_t{1} * rows * call.path_width, unwritten), wide);
  const auto status = memory.filled(rows, lk::row_status::refused);
  const auto as_output = [](auto ids) { return lk::detail::id_output(ids); };
  verify_call arguments{.drafts = as_rows(call.drafts),
                        .seed = call.seed,
                        .state = decoder.state,
                        .out = {.accepted = accepted.visit(as_output), .next = next.visit(as_output), .status = status},
                        .options = {.by_block = call.by_block}};
  if (call.is_tree()) {
    arguments.parents = as_rows(call.parents);
    paths.visit([&](auto ids) { arguments.out.path = lk::rows(ids, rows, call.path_width); });
  }
  if (call.drafter) {
    arguments.drafter =
        any_drafter{call.drafter->chain(decoder.state.history()),
                    std::get<lk::row_span<float>>(stored_matrix(memory, call.draft_logits).view()),
                    call.drafts_with_state_noise ? decoder.state.noise(call.seed) : lk::rng{call.seed, 0}};
  } else if (!call.draft_logits.empty()) {
    const stored_matrix of_draft(memory, call.draft_logits, {.type = dtype::bf16, .offset = 1, .gap = 2});
    arguments.draft_logits = std::get<lk::row_span<__nv_bfloat16>>(of_draft.view());
  }
  if (!call.target_ids.empty())
    stored_ids(memory, call.target_ids, wide).visit([&](auto ids) { arguments.options.target_ids = ids; });

  any_chain chain = decoder.fixed;
  if (call.is_dynamic || call.reads_all_history || call.has_counts) chain = decoder.dynamic;
  if (!call.masks.empty())
    chain = dynamic_chain(lk::bitmask(lk::per_node(stored_masks(memory, call.masks))) | decoder.dynamic);
  on.verify(chain, stored_matrix(memory, call.logits, {.gap = wide ? 1 : 0}).view(), arguments);
  verdicts result{
      .accepted = accepted.read(), .next = next.read(), .status = memory.read(status), .paths = paths.read()};
  decoder.add_state_to(result);
  return result;
}

verdicts decode_plainly(backend& on, const draft_case& call) {
  return follow_drafts(on, call, [&](arena& memory, const plain_step& step) {
    const stored_draws out(memory, call.loop.rows());
    on.sample(step.chain, {stored_matrix(memory, step.logits).view()}, step.noise, out.all());
    return out.read();
  });
}

verdicts check_rejection(backend& on, const draft_case& call) {
  const verdicts got = verify(on, call);
  loop_case at_start = call.loop;
  // Replays its tokens: each must be one that the chain leaves, and all else must follow from them.
  verdicts replayed = follow_drafts(on, call, [&](arena& memory, const plain_step& step) {
    const int position = step.position;
    const stored_matrix logits(memory, step.logits);
    const stored_matrix left(memory, step.logits);
    const stored_draws out(memory, call.loop.rows());
    on.apply(step.chain, {logits.view()}, left.view(), step.noise);
    on.sample(step.chain, {logits.view()}, step.noise, out.all());
    draws drawn = out.read();
    const matrix scores = left.read();
    for (int row = 0; row < call.loop.rows(); ++row) {
      const sequence_data* own = at_start.running(row);
      const bool ignores_draft = call.by_block && own != nullptr && at_start.is_full(*own);
      if (position < call.length() && !ignores_draft && is_impossible(call, row, position)) {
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
