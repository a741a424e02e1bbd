#include "support/decode_checks.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <stdexcept>

namespace llmkit_test {
namespace {

/// Rows of a table lie this much further apart than they are long.
constexpr int gap = 3;

token_list random_tokens(dice& random, int count, int vocabulary) {
  token_list tokens(count);
  for (std::int64_t& token : tokens) token = random.below(vocabulary);
  return tokens;
}

token_list table_of(const loop_case& source) {
  token_list table;
  for (token_list row : source.sequences | std::views::transform(&sequence_data::tokens)) {
    row.resize(source.capacity + gap, unwritten);
    table.insert(table.end(), row.begin(), row.end());
  }
  return table;
}

template <class Part>
token_list of_each(const loop_case& source, Part part) {
  token_list parts(source.sequences.size());
  std::ranges::transform(source.sequences, parts.begin(), part);
  return parts;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const sequence_data& self) {
  for (const std::int64_t token : self.tokens) out << token << ' ';
  return out << "(reason " << static_cast<int>(self.finished) << ", step " << self.step << ')';
}

sequence_data* loop_case::running(int row) {
  const std::int64_t slot = slots.empty() ? row : slots[row];
  if (slot < 0 || slot >= std::ssize(sequences)) return nullptr;
  return sequences[slot].finished == lk::finish_reason::none ? &sequences[slot] : nullptr;
}

bool loop_case::is_full(const sequence_data& own) const {
  const std::int64_t length = std::ssize(own.tokens);
  return length >= std::min(capacity, max_length) || length - prompt_length >= max_new_tokens;
}

void loop_case::append(int row, std::int64_t token) {
  sequence_data* own = running(row);
  if (own == nullptr || token == -1) return;
  token_list& tokens = own->tokens;
  const auto ends_with = [&](const token_list& stop) {
    return !stop.empty() && std::ssize(stop) <= std::max<std::int64_t>(std::ssize(tokens) - prompt_length, 0) &&
           std::equal(stop.rbegin(), stop.rend(), tokens.rbegin());
  };
  const bool has_room = !is_full(*own);
  const bool may_stop = std::max<std::int64_t>(std::ssize(tokens) - prompt_length, 0) >= min_tokens;
  if (has_room && token == lk::dead_token) {
    own->finished = lk::finish_reason::no_token;
    return;
  }
  if (has_room) tokens.push_back(token);
  if (has_room && has_steps) ++own->step;
  if (has_room && std::ranges::count(end_tokens, token) > 0) {
    own->finished = lk::finish_reason::end_token;
  } else if (has_room && may_stop && std::ranges::any_of(stop_sequences, ends_with)) {
    own->finished = lk::finish_reason::stop_sequence;
  } else if (is_full(*own)) {
    own->finished = lk::finish_reason::length;
  }
}

loop_case random_loop(dice& random, int rows, int vocabulary) {
  loop_case loop{.capacity = random.one_of({4, 9, 40}),
                 .prompt_length = random.below(4),
                 .end_tokens = random_tokens(random, random.one_of({0, 0, 1, 40}), 20 * vocabulary),
                 .max_length = random.one_of({INT32_MAX, INT32_MAX, 8, 3}),
                 .max_new_tokens = random.one_of({INT32_MAX, INT32_MAX, INT32_MAX, 5, 0}),
                 .min_tokens = random.one_of({0, 0, 2, 5}),
                 .has_steps = random.chance(0.5),
                 .wide = random.chance(0.5)};
  if (random.chance(0.3)) loop.end_tokens.push_back(random.below(vocabulary));
  for (int left = random.one_of({0, 2, 35}); left > 0; --left) {
    loop.stop_sequences.push_back(random_tokens(random, left > 2 ? 4 : random.below(4), vocabulary));
  }
  const bool has_slots = random.chance(0.5);
  loop.sequences.resize(rows + (has_slots ? 2 : 0));
  for (sequence_data& each : loop.sequences) {
    each = {random_tokens(random, loop.prompt_length + random.below(2), vocabulary),
            random.chance(0.1) ? lk::finish_reason::end_token : lk::finish_reason::none, random.below(1000)};
  }
  if (!has_slots) return loop;
  loop.slots.resize(rows + 4);
  std::iota(loop.slots.begin(), loop.slots.end(), -1);
  random.shuffle(loop.slots);
  loop.slots.resize(rows);
  return loop;
}

stored_loop::stored_loop(arena& memory, const loop_case& source)
    : memory_(&memory),
      capacity_(source.capacity),
      tokens_(memory, table_of(source), source.wide),
      lengths_(memory, of_each(source, [](const sequence_data& each) { return std::ssize(each.tokens); }), source.wide),
      steps_(memory, of_each(source, &sequence_data::step), source.wide) {
  std::vector<lk::finish_reason> finished(source.sequences.size());
  std::ranges::transform(source.sequences, finished.begin(), &sequence_data::finished);
  finished_ = memory.copy_of(finished);
  token_list stops;
  token_list ends;
  for (const token_list& stop : source.stop_sequences) {
    stops.insert(stops.end(), stop.begin(), stop.end());
    ends.push_back(std::ssize(stops));
  }
  state_ = {.finished = finished_,
            .prompt_length = source.prompt_length,
            .stops = {memory.copy_of(source.end_tokens),
                      {memory.copy_of(stops), memory.copy_of(ends)},
                      source.max_length,
                      source.max_new_tokens,
                      source.min_tokens}};
  tokens_.visit([&](auto ids) { state_.tokens = lk::rows(ids, std::ssize(finished), capacity_, capacity_ + gap); });
  lengths_.visit([&](auto lengths) { state_.lengths = lengths; });
  if (source.has_steps) steps_.visit([&](auto steps) { state_.steps = steps; });
  if (!source.slots.empty()) state_.slots = memory.copy_of(source.slots);
}

std::vector<sequence_data> stored_loop::read() const {
  const token_list table = tokens_.read();
  const token_list lengths = lengths_.read();
  const token_list steps = steps_.read();
  std::vector<sequence_data> sequences;
  for (const lk::finish_reason reason : memory_->read(finished_)) {
    const std::int64_t slot = std::ssize(sequences);
    const auto first = table.begin() + slot * (capacity_ + gap);
    if (lengths[slot] > capacity_ ||
        std::count(first + lengths[slot], first + capacity_ + gap, unwritten) != capacity_ + gap - lengths[slot]) {
      throw std::runtime_error("a token lies past its sequence's length");
    }
    sequences.push_back({{first, first + lengths[slot]}, reason, steps[slot]});
  }
  return sequences;
}

std::vector<sequence_data> check_random_advances(backend& on, int rows, dice& random) {
  const int vocabulary = random.one_of({3, 6});
  loop_case loop = random_loop(random, rows, vocabulary);
  arena memory(on);
  const stored_loop stored(memory, loop);
  for (int step = 0; step < 8; ++step) {
    token_list drawn = random_tokens(random, rows, vocabulary + 1);
    for (int row = 0; row < rows; ++row) {
      drawn[row] = random.chance(0.02) ? lk::dead_token : drawn[row] - 1;
      loop.append(row, drawn[row]);
    }
    stored_ids(memory, drawn, !loop.wide).visit([&](auto ids) { on.call(advance_call{ids, stored.state()}); });
    REQUIRE(stored.read() == loop.sequences);
  }
  return loop.sequences;
}

void check_random_pad_mask(backend& on, int rows, int width, dice& random) {
  constexpr std::uint8_t untouched = 7;
  const token_list lengths = random_tokens(random, rows, random.one_of({width / 2 + 1, 2 * width}));
  const auto step =
      random.one_of<std::int64_t>({0, random.below(3 * std::int64_t{width}), (std::int64_t{1} << 40) + 5});
  const int stride = width + gap;
  std::vector<std::uint8_t> expected(std::size_t{1} * rows * stride, untouched);
  const std::int64_t longest = std::ranges::max(lengths);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t t = step; t < step + width; ++t) {
      expected[row * stride + t % width] = step + lengths[row] <= t && t < step + longest ? 1 : 0;
    }
  }
  arena memory(on);
  const auto mask = memory.filled(expected.size(), untouched);
  const lk::param<std::uint64_t> from_memory = lk::on_device(memory.filled(1, step));
  stored_ids(memory, lengths, random.chance(0.5)).visit([&](auto ids) {
    on.call(pad_mask_call{ids, random.chance(0.5) ? from_memory : step, lk::rows(mask, rows, width, stride)});
  });
  CHECK(memory.read(mask) == expected);
}

}  // namespace llmkit_test
