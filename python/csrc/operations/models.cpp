// The readers of a model's sampler and tensors. Chains go to Python as text.
#include <llmkit/io.hpp>
#include <llmkit/text.hpp>
#include <span>
#include <string>
#include <vector>

#include "functions.hpp"

namespace llmkit_torch {
namespace {

/// The inverse of `to_python`.
template <class T>
void read(const argument& source, T& value) {
  if constexpr (std::same_as<T, bool>) {
    value = source.flag();
  } else if constexpr (std::integral<T>) {
    value = source.within();
  } else if constexpr (std::floating_point<T>) {
    value = source.real();
  } else if constexpr (std::same_as<T, std::string>) {
    value = source.text();
  } else if constexpr (is_optional<T>) {
    if (source.given()) read(source, value.emplace());
  } else {
    if (!PyList_Check(source.object) && !PyTuple_Check(source.object)) source.refuse("a list");
    const reference items = owned(PySequence_Tuple(source.object));
    if constexpr (std::ranges::range<T>) {
      value.resize(static_cast<std::size_t>(PyTuple_Size(items.get())));
      Py_ssize_t next = 0;
      for (auto& item : value) read({source.owner, PyTuple_GetItem(items.get(), next++), source.stem}, item);
    } else {
      const auto pair = argument{source.owner, items.get(), source.stem}.fields("tokens", "bias");
      read(pair[0], value.tokens);
      read(pair[1], value.bias);
    }
  }
}

void for_each_member(auto& config, auto each) {
#define LLMKIT_MEMBER(name) each(#name, config.name)
  LLMKIT_MEMBER(sequence_bias);
  LLMKIT_MEMBER(repetition_penalty);
  LLMKIT_MEMBER(no_repeat_ngram_size);
  LLMKIT_MEMBER(bad_words_ids);
  LLMKIT_MEMBER(min_length);
  LLMKIT_MEMBER(min_new_tokens);
  LLMKIT_MEMBER(suppress_tokens);
  LLMKIT_MEMBER(begin_suppress_tokens);
  LLMKIT_MEMBER(do_sample);
  LLMKIT_MEMBER(temperature);
  LLMKIT_MEMBER(top_k);
  LLMKIT_MEMBER(top_p);
  LLMKIT_MEMBER(min_p);
  LLMKIT_MEMBER(typical_p);
  LLMKIT_MEMBER(epsilon_cutoff);
  LLMKIT_MEMBER(eta_cutoff);
  LLMKIT_MEMBER(end_tokens);
  LLMKIT_MEMBER(stop_strings);
  LLMKIT_MEMBER(max_length);
  LLMKIT_MEMBER(max_new_tokens);
  LLMKIT_MEMBER(bos_token_id);
  LLMKIT_MEMBER(pad_token_id);
  LLMKIT_MEMBER(decoder_start_token_id);
  LLMKIT_MEMBER(unhonoured_keys);
#undef LLMKIT_MEMBER
}

/// Names each list of the chain, which lies in host memory, and returns their entries by name.
reference name_lists(const lk::dynamic_chain& chain, lk::bindings& names) {
  reference lists = owned(PyDict_New());
  const auto take = [&]<class Member>(const char* name, const Member& member, const auto&... /*otherwise*/) {
    if constexpr (lk::detail::text::is_list<Member>) {
      std::vector<lk::detail::text::inner_t<Member>> entries;
      entries.reserve(static_cast<std::size_t>(member.width()));
      for (int i = 0; i < member.width(); ++i) entries.push_back(member[0][i]);
      const std::string key = text_of(name, "_", PyDict_Size(lists.get()));
      names.bind(key, member);
      set_item(lists, key.c_str(), entries);
    }
  };
  lk::detail::link_traits<lk::dynamic_chain>::for_each(chain, [&]<class Stage>([[maybe_unused]] Stage stage) {
    if constexpr (!lk::detail::is_choice_edge<Stage>) stage.arguments(take);
  });
  return lists;
}

}  // namespace

reference read_generation_config(call& own) {
  const auto [path, text] = own.reads("path", "text");
  const lk::generation_config config =
      text.given() ? lk::parse_generation_config(text.text()) : lk::read_generation_config(path.path());
  reference members = owned(PyDict_New());
  for_each_member(config, [&](const char* name, const auto& value) { set_item(members, name, value); });
  return members;
}

reference generation_chain(call& own) {
  PyObject* const source = own.reads("config")[0].object;
  lk::generation_config config;
  for_each_member(config,
                  [&](const char* name, auto& value) { read({&own, attribute(source, name).get(), name}, value); });

  const std::int32_t token = 0;
  const lk::history past{.tokens = std::span(&token, 1), .prompt_length = 1};
  lk::cpu on;
  const lk::model_sampler sampler(on, config, past);
  lk::bindings names;
  names.bind("past", past).bind("whole", lk::history{.tokens = past.tokens, .prompt_length = 0});
  const reference lists = name_lists(sampler.chain(), names);
  return tuple_of(lk::to_string(sampler.chain(), names), lists);
}

reference read_tensor(call& own) {
  const auto [path, name] = own.reads("path", "name");
  const lk::mapped_tensor mapped = lk::checkpoint(path.path()).map(name.text());
  const std::vector<float> values = mapped.to_floats();
  const auto bytes = static_cast<Py_ssize_t>(values.size() * sizeof(float));
  return tuple_of(owned(PyByteArray_FromStringAndSize(reinterpret_cast<const char*>(values.data()), bytes)),
                  mapped.info().shape);
}

}  // namespace llmkit_torch
