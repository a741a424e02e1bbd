#include "support/test_case.hpp"

#include <array>

#include "support/row_shapes.hpp"

namespace llmkit_test {

void test_case::add_row(std::string_view shape, int width, dice& random) {
  rows.push_back(make_row(shape, width, random, storage.type));
  shapes.append(shapes.empty() ? "" : ", ").append(shape);
}

reference::row test_case::expected(int row, bool fast_math) const {
  reference::row left(rows.at(row), row, fast_math);
  for (const stage& each : chain) each.expect(left);
  return left;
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
  for (const stage& each : self.chain) out << " | " << each.name;
  return out << "; seed " << self.seed << ", step " << self.step;
}

stored_draws::stored_draws(arena& memory, int count, bool wide_tokens)
    : memory_(&memory),
      narrow_tokens_(memory.filled<std::int32_t>(wide_tokens ? 0 : count, unwritten)),
      wide_tokens_(memory.filled<std::int64_t>(wide_tokens ? count : 0, unwritten)),
      logprobs_(memory.filled<float>(count, unwritten)),
      status_(memory.filled(count, static_cast<lk::row_status>(unwritten))) {}

lk::sample_outputs stored_draws::all() const {
  if (wide_tokens_.empty()) return {.tokens = narrow_tokens_, .logprobs = logprobs_, .status = status_};
  return {.tokens = wide_tokens_, .logprobs = logprobs_, .status = status_};
}

draws stored_draws::read() const {
  draws all{memory_->read(wide_tokens_), memory_->read(logprobs_), memory_->read(status_)};
  for (const std::int32_t token : memory_->read(narrow_tokens_)) all.tokens.push_back(token);
  return all;
}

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
  for (const stage& each : source.chain) each.build(builder, memory);
  chain = builder.chain();
}

draws stored_case::sample() {
  arena outputs(*on_);
  const stored_draws out(outputs, source_->count(), source_->wide_integers);
  on_->sample(chain, input, noise, out.all());
  return out.read();
}

std::vector<std::int64_t> stored_case::sample_tokens_only() {
  arena outputs(*on_);
  const stored_draws out(outputs, source_->count(), source_->wide_integers);
  on_->sample(chain, input, noise, out.tokens_only());
  return out.read().tokens;
}

matrix stored_case::apply(layout out) {
  arena outputs(*on_);
  const std::vector<float> blank(source_->rows.at(0).size(), unwritten);
  const stored_matrix left(outputs, matrix(source_->count(), blank), out);
  on_->apply(chain, input, left.view());
  return left.read();
}

}  // namespace llmkit_test
