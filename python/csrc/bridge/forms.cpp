#include "bridge/forms.hpp"

#include <type_traits>
#include <utility>

namespace llmkit_torch {
namespace {

using lk::detail::input_array;

/// A `Slotted`'s values and their indexing, or any other argument as it is.
std::pair<argument, indexing> unslotted(const argument& source, const indexing& rows) {
  if (!source.is(python().slotted)) return {source, rows};
  const auto [values, slots] = source.fields("values", "slots");
  if (!slots.given()) slots.refuse("a tensor");
  return {values, through(slots, rows)};
}

/// Calls `work` with the type of the entries, once they are such as a `param<T>` or a `list<T>` reads.
template <class T, class Work>
void with_entries_for(tensor& values, Work work) {
  if constexpr (std::same_as<T, float>) {
    values.require_type(values.type().is_real() || values.type().is_integer(), "one of real numbers");
    if (!values.holds<float>()) values.convert("float", "have dtype float32");
    work(std::type_identity<float>{});
  } else if constexpr (std::same_as<T, std::uint32_t>) {
    if (values.holds<bool>() && values.dimensions() > 0) values.convert(python().pack_mask, "hold packed words");
    values.with_type<std::int32_t, std::uint32_t>("int32, uint32 or bool", work);
  } else {
    values.with_type<std::int32_t, std::int64_t, std::uint32_t, std::uint64_t>("int32 or int64", work);
  }
}

template <class T>
lk::param<T> number_of(const argument& source) {
  if constexpr (std::same_as<T, float>) {
    return source.real("a number or a tensor");
  } else if constexpr (std::same_as<T, int>) {
    return source.integer("an integer or a tensor");
  } else {
    return source.bits("an integer or a tensor");
  }
}

template <class T>
lk::param<T> param_of(const argument& source, const indexing& batch) {
  if (!source.is(python().tensor) && !source.is(python().slotted)) return number_of<T>(source);
  const auto [own, rows] = unslotted(source, batch);
  tensor values(own);
  const bool is_shared = values.dimensions() == 0 && own.object == source.object;
  if (rows.entries == indexing::any) {
    values.require_shape(is_shared || values.dimensions() == 1, "one dimension");
  } else {
    values.require_shape(is_shared || (values.dimensions() <= 2 && values.size() == rows.entries), "[] or [",
                         rows.entries, "]");
  }
  const input_array slots = rows.slots;
  lk::param<T> found;
  with_entries_for<T>(values, [&]<class Entry>(std::type_identity<Entry>) {
    const std::span<const Entry> all = values.vector<const Entry>();
    auto entries = is_shared ? lk::on_device(all) : lk::per_row(all);
    if (!is_shared) entries.slots = slots;
    found = entries;
  });
  return found;
}

template <class Entry>
auto table_of(tensor& table, const indexing& rows) {
  table.require_shape(table.dimensions() >= 2, "two dimensions");
  table.require_shape(rows.fits(table.rows()), "a row for each of the batch's ", rows.entries);
  auto found = lk::per_row(table.table<Entry>());
  found.slots = rows.slots;
  return found;
}

template <class T>
lk::list<T> list_in(tensor& values, const indexing& rows, bool may_be_shared) {
  lk::list<T> found;
  with_entries_for<T>(values, [&]<class Entry>(std::type_identity<Entry>) {
    if (values.dimensions() == 1 && may_be_shared) {
      found = values.vector<const Entry>();
    } else {
      found = table_of<const Entry>(values, rows);
    }
  });
  return found;
}

template <class T>
lk::list<T> list_of(const argument& source, const indexing& batch) {
  const auto [own, rows] = unslotted(source, batch);
  if (PyList_Check(own.object)) own.refuse("a tensor, or be written in the chain's text");
  tensor values(own);
  return list_in<T>(values, rows, own.object == source.object);
}

template <class State>
lk::row_state<State> states_of(const argument& source, const indexing& batch, PyObject* type, const char* wanted) {
  static_assert(sizeof(State) == 2 * sizeof(float) && alignof(State) == alignof(float));
  if (!source.is(type)) source.refuse(wanted);
  const auto [own, slots] = source.fields("values", "slots");
  const indexing rows = through(slots, batch);
  tensor values(own, use::updated);
  values.require_type(values.holds<float>(), "float32");
  values.require_shape(values.dimensions() == 2 && values.width() == 2, "[count, 2]");
  values.require_shape(rows.fits(values.rows()), "a row for each of the batch's ", rows.entries);
  return {values.vector<State>(), rows.slots};
}

lk::detail::counter_array counters_of(const argument& source, std::int64_t slots) {
  lk::detail::counter_array found;
  tensor values(source, use::updated);
  values.require_shape(values.dimensions() == 1 && values.size() == slots, "[", slots, "]");
  values.with_integer_type([&]<class T>(std::type_identity<T>) { found = values.vector<T>(); });
  return found;
}

}  // namespace

input_array integers_of(const argument& source, std::int64_t size) {
  tensor values(source);
  if (size == indexing::any) {
    values.require_shape(values.dimensions() == 1, "one dimension");
  } else {
    values.require_shape(values.dimensions() >= 1 && values.size() == size, "[", size, "]");
  }
  input_array found;
  values.with_integer_type([&]<class T>(std::type_identity<T>) { found = {values.vector<T>().data(), values.size()}; });
  return found;
}

indexing through(const argument& slots, const indexing& rows) {
  return slots.given() ? indexing{.slots = integers_of(slots, rows.entries)} : rows;
}

template <>
lk::param<float> form_of(const argument& source, const indexing& rows) {
  return param_of<float>(source, rows);
}

template <>
lk::param<int> form_of(const argument& source, const indexing& rows) {
  return param_of<int>(source, rows);
}

template <>
lk::param<std::uint64_t> form_of(const argument& source, const indexing& rows) {
  return param_of<std::uint64_t>(source, rows);
}

template <>
lk::id_list form_of(const argument& source, const indexing& rows) {
  return list_of<std::int64_t>(source, rows);
}

template <>
lk::value_list form_of(const argument& source, const indexing& rows) {
  return list_of<float>(source, rows);
}

template <>
lk::mask_list form_of(const argument& source, const indexing& rows) {
  if (!source.is(python().per_node)) return list_of<std::uint32_t>(source, rows);
  tensor masks(source.fields("masks")[0]);
  return lk::detail::source_access::per_node(list_in<std::uint32_t>(masks, {}, false));
}

template <>
lk::history form_of(const argument& source, const indexing& rows) {
  if (!source.is(python().history)) return {.tokens = list_of<std::int64_t>(source, rows)};
  const auto [own, lengths, prompt_lengths, slots] = source.fields("tokens", "lengths", "prompt_lengths", "slots");
  const indexing by_slot = through(slots, rows);
  tensor tokens(own);
  lk::history past{.tokens = list_in<std::int64_t>(tokens, by_slot, !slots.given())};
  const indexing by_table{tokens.dimensions() == 1 ? rows.entries : tokens.rows(), by_slot.slots};
  past.length = form_or(lengths, by_table, past.length);
  past.prompt_length = form_or(prompt_lengths, by_table, past.prompt_length);
  return past;
}

lk::token_counts counts_of(const argument& source, const indexing& batch, use how) {
  if (!source.is(python().token_counts)) source.refuse("a TokenCounts");
  const auto [generated, prompt, slots] = source.fields("generated", "prompt", "slots");
  const indexing rows = through(slots, batch);
  lk::token_counts seen;
  tensor counts(generated, how);
  counts.with_type<std::int16_t, std::uint16_t, std::int32_t, std::uint32_t>(
      "int16, uint16, int32 or uint32",
      [&]<class T>(std::type_identity<T>) { seen.generated = table_of<T>(counts, rows); });
  if (!prompt.given()) return seen;
  tensor words(prompt, how);
  words.with_type<std::int32_t, std::uint32_t>(
      "int32 or uint32", [&]<class T>(std::type_identity<T>) { seen.prompt = table_of<T>(words, rows); });
  return seen;
}

template <>
lk::token_counts form_of(const argument& source, const indexing& rows) {
  return counts_of(source, rows, use::read);
}

template <>
lk::row_state<lk::mirostat_state> form_of(const argument& source, const indexing& rows) {
  return states_of<lk::mirostat_state>(source, rows, python().mirostat_state, "a MirostatState");
}

template <>
lk::row_state<lk::adaptive_p_state> form_of(const argument& source, const indexing& rows) {
  return states_of<lk::adaptive_p_state>(source, rows, python().adaptive_p_state, "an AdaptivePState");
}

lk::rng noise_of(const argument& source, std::int64_t rows) {
  const auto [seed, step, same_on_replay] =
      argument{source.owner, source.object, {}}.fields("seed", "step", "same_on_replay");
  return {.seed = form_of<lk::param<std::uint64_t>>(seed, {rows}),
          .step = form_or<lk::param<std::uint64_t>>(step, {rows}),
          .same_on_replay = same_on_replay.flag()};
}

lk::param<int> live_rows_of(const argument& source) {
  if (!source.given()) return INT32_MAX;
  if (source.is(python().tensor)) {
    const tensor count(source);
    count.require_shape(count.dimensions() == 0, "[]");
  } else if (source.is(python().slotted)) {
    source.refuse("an integer or a tensor");
  }
  return param_of<int>(source, {});
}

lk::decode_state state_of(const argument& source, std::int64_t rows) {
  if (!source.is(python().decode_state)) source.refuse("a DecodeState");
  const auto [tokens, lengths, finished, prompt_lengths, slots, steps, counts, end_tokens, stop_tokens, stop_ends,
              max_length, max_new_tokens, min_tokens] =
      source.fields("tokens", "lengths", "finished", "prompt_lengths", "slots", "steps", "counts", "end_tokens",
                    "stop_tokens", "stop_ends", "max_length", "max_new_tokens", "min_tokens");
  lk::decode_state state;
  tensor table(tokens, use::updated);
  table.require_shape(table.dimensions() == 2, "[slots, capacity]");
  table.require_shape(slots.given() || table.rows() == rows, "a row for each of the batch's ", rows);
  table.with_integer_type([&]<class T>(std::type_identity<T>) { state.tokens = table.table<T>(); });
  const indexing by_slot{table.rows(), through(slots, {rows}).slots};
  static_cast<input_array&>(state.slots) = by_slot.slots;

  state.lengths = counters_of(lengths, table.rows());
  if (steps.given()) state.steps = counters_of(steps, table.rows());
  tensor reasons(finished, use::updated);
  reasons.require_type(reasons.holds<std::uint8_t>(), "uint8");
  reasons.require_shape(reasons.dimensions() == 1 && reasons.size() == table.rows(), "[", table.rows(), "]");
  state.finished = reasons.vector<lk::finish_reason>();
  if (counts.given()) state.counts = counts_of(counts, {rows}, use::updated);

  state.prompt_length = form_or(prompt_lengths, by_slot, state.prompt_length);
  lk::stop_rules& stops = state.stops;
  stops.end_tokens = form_or(end_tokens, by_slot, stops.end_tokens);
  stops.sequences = {form_or<lk::id_list>(stop_tokens, by_slot), form_or<lk::id_list>(stop_ends, by_slot)};
  stops.max_length = form_or(max_length, by_slot, stops.max_length);
  stops.max_new_tokens = form_or(max_new_tokens, by_slot, stops.max_new_tokens);
  stops.min_tokens = form_or(min_tokens, by_slot, stops.min_tokens);
  return state;
}

}  // namespace llmkit_torch
