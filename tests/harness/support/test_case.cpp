#include "support/test_case.hpp"

#include <algorithm>
#include <array>

#include "support/row_shapes.hpp"

namespace llmkit_test {

void test_case::add_row(std::string_view shape, int width, dice& random) {
  rows.push_back(make_row(shape, width, random, storage.type));
  shapes.append(shapes.empty() ? "" : ", ").append(shape);
}

reference::row test_case::expected(int row, bool fast_math) const {
  const reference::row_setting setting{.index = row,
                                       .coin = noise(row).coin(),
                                       .fast_math = fast_math,
                                       .keeps_merged_order = std::ranges::all_of(chain, &stage::keeps_merged_order)};
  reference::row left(rows.at(row), setting);
  for (const stage& each : chain) each.expect(left);
  if (left.surely() > 0 || !left.is_known() || std::ranges::none_of(chain, &stage::gives_way)) return left;
  if (!left.is_dead()) {
    left.give_up();  // rounding decides whether it dies
    return left;
  }
  reference::row again(rows.at(row), setting);
  for (const stage& each : chain) {
    if (!each.gives_way) each.expect(again);
  }
  return again;
}

reference::noise test_case::noise(int row) const {
  const auto stream = static_cast<std::uint32_t>(seed.varies() ? 0 : row);
  return {.seed = seed.value_or(row, 0), .step = step.value_or(row, 0), .stream = stream};
}

std::ostream& operator<<(std::ostream& out, const test_case& self) {
  constexpr std::array type_names{"f32", "f16", "bf16"};
  out << self.count() << " x " << self.rows.at(0).size() << ' ' << type_names.at(static_cast<int>(self.storage.type))
      << " (" << self.shapes << "), offset " << self.storage.offset << ", gap " << self.storage.gap;
  if (self.first_rows) out << ", first_rows " << *self.first_rows;
  if (self.top) out << ", top " << *self.top;
  if (self.as_row_chains) out << ", as row_chains";
  if (self.as_narrow_chain) out << ", as a narrow_chain";
  for (const stage& each : self.chain) out << " | " << each.name;
  return out << "; seed " << self.seed << ", step " << self.step;
}

bool can_score(const test_case& call) {
  return call.storage.type != dtype::bf16 && std::ranges::none_of(call.chain, &stage::is_users);
}

stored_ids::stored_ids(arena& memory, const std::vector<std::int64_t>& ids, bool wide) : memory_(&memory) {
  if (wide) {
    ids_ = memory.copy_of(ids);
  } else {
    ids_ = memory.copy_of(std::vector<std::int32_t>(ids.begin(), ids.end()));
  }
}

std::vector<std::int64_t> stored_ids::read() const {
  return visit([&](auto stored) {
    const auto ids = memory_->read(stored);
    return std::vector<std::int64_t>(ids.begin(), ids.end());
  });
}

stored_draws::stored_draws(arena& memory, int count, bool wide_tokens)
    : memory_(&memory),
      tokens_(memory, std::vector<std::int64_t>(count, unwritten), wide_tokens),
      logprobs_(memory.filled<float>(count, unwritten)),
      status_(memory.filled(count, static_cast<lk::row_status>(unwritten))) {}

lk::sample_outputs stored_draws::all() const {
  return tokens_.visit(
      [&](auto tokens) { return lk::sample_outputs{.tokens = tokens, .logprobs = logprobs_, .status = status_}; });
}

draws stored_draws::read() const { return {tokens_.read(), memory_->read(logprobs_), memory_->read(status_)}; }

stored_case::stored_case(backend& on, const test_case& source)
    : memory(on),
      scores(memory, source.rows, source.storage),
      input{scores.view()},
      noise{.seed = source.seed.store(memory), .step = source.step.store(memory)},
      on_(&on),
      source_(&source) {
  if (source.first_rows && source.wide_integers) {
    input.first_rows = memory.filled<std::int64_t>(1, *source.first_rows).data();
  } else if (source.first_rows) {
    input.first_rows = memory.filled<std::int32_t>(1, *source.first_rows).data();
  }
  chain_builder builder;
  if (source.as_row_chains) builder.start_row_chains();
  for (const stage& each : source.chain) each.build(builder, memory);
  chain = source.as_narrow_chain ? builder.narrow() : builder.chain(memory, source.count());
  state_takers_ = builder.state_takers;
}

std::vector<matrix> stored_case::take_states() {
  std::vector<matrix> states(state_takers_.size());
  std::ranges::transform(state_takers_, states.begin(), [](const auto& take) { return take(); });
  return states;
}

draws stored_case::sample() {
  arena outputs(*on_);
  const stored_draws out(outputs, source_->count(), source_->wide_integers);
  on_->sample(chain, input, noise, out.all());
  draws drawn = out.read();
  drawn.states = take_states();
  return drawn;
}

draws stored_case::sample_tokens_only() {
  arena outputs(*on_);
  const stored_draws out(outputs, source_->count(), source_->wide_integers);
  on_->sample(chain, input, noise, out.tokens_only());
  return {out.read().tokens, {}, {}, take_states()};
}

/// `fill(tokens, outputs)` makes the call.
template <class Fill>
scored_tokens stored_case::with_score_outputs(const std::vector<std::int64_t>& tokens, int top, Fill fill) {
  arena outputs(*on_);
  const std::size_t count = source_->count();
  const stored_ids given(outputs, tokens, source_->wide_integers);
  const stored_ids ranks(outputs, std::vector<std::int64_t>(count, unwritten), source_->wide_integers);
  const stored_ids top_ids(outputs, std::vector<std::int64_t>(count * top, unwritten), source_->wide_integers);
  const auto logprobs = outputs.filled<float>(count, unwritten);
  const auto top_logprobs = outputs.filled<float>(count * top, unwritten);
  const auto status = outputs.filled(count, static_cast<lk::row_status>(unwritten));

  lk::score_outputs out{
      .logprobs = logprobs, .top_logprobs = lk::rows(top_logprobs, source_->count(), top), .status = status};
  ranks.visit([&](auto ids) { out.ranks = ids; });
  top_ids.visit([&](auto ids) { out.top_ids = lk::rows(ids, source_->count(), top); });
  given.visit([&](auto ids) { fill(ids, out); });
  return {given.read(),   outputs.read(logprobs),     ranks.read(),
          top_ids.read(), outputs.read(top_logprobs), outputs.read(status)};
}

scored_tokens stored_case::score(const std::vector<std::int64_t>& tokens, int top) {
  arena outputs(*on_);
  const auto entropy = outputs.filled<float>(source_->count(), unwritten);
  scored_tokens scored = with_score_outputs(tokens, top, [&](auto ids, lk::score_outputs out) {
    out.entropy = entropy;
    on_->score_tokens(chain, input, ids, out, noise);
  });
  scored.entropy = outputs.read(entropy);
  return scored;
}

scored_lists stored_case::score_lists(const std::vector<std::int64_t>& tokens) {
  arena outputs(*on_);
  const auto as_table = [&](auto all) {
    return lk::rows(all, source_->count(), std::ssize(tokens) / source_->count());
  };
  const stored_ids given(outputs, tokens, source_->wide_integers);
  const stored_ids ranks(outputs, std::vector<std::int64_t>(tokens.size(), unwritten), source_->wide_integers);
  const auto logprobs = outputs.filled<float>(tokens.size(), unwritten);
  score_list_call call{.noise = noise, .out = {.logprobs = as_table(logprobs)}};
  given.visit([&](auto ids) { call.tokens = as_table(ids); });
  ranks.visit([&](auto ids) { call.out.ranks = as_table(ids); });
  on_->score_lists(chain, input, call);
  return {tokens, outputs.read(logprobs), ranks.read()};
}

scored_tokens stored_case::sample_and_score(int top, bool raw) {
  const std::vector<std::int64_t> blank(source_->count(), unwritten);
  scored_tokens scored = with_score_outputs(blank, top, [&](auto ids, const lk::score_outputs& out) {
    on_->sample(chain, input, noise, {ids, out.logprobs, out.status, out.ranks, out.top_ids, out.top_logprobs, raw});
  });
  scored.states = take_states();
  return scored;
}

matrix stored_case::apply(layout out) {
  arena outputs(*on_);
  const std::vector<float> blank(source_->rows.at(0).size(), unwritten);
  const stored_matrix left(outputs, matrix(source_->count(), blank), out);
  on_->apply(chain, input, left.view(), noise);
  return left.read();
}

}  // namespace llmkit_test
