// Reads which of a model's layers have a router.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <llmkit/io/routers/keys.hpp>
#include <llmkit/io/routers/rule.hpp>
#include <string>
#include <system_error>
#include <vector>

namespace llmkit::detail {

inline constexpr int max_layers = 1 << 16;

/// 0 if the file does not say. LongCat's `num_hidden_layers` counts each layer twice, so it comes last.
inline int layers_from(const json_value& model) {
  for (const char* name : {"num_layers", "n_layers", "num_hidden_layers"}) {
    if (model[name].given()) return model[name].as_whole(1, max_layers);
  }
  return 0;
}

/// The layers below `count` that pass `test(layer)`.
template <class Test>
std::vector<int> layers_where(int count, Test test) {
  std::vector<int> layers;
  for (int layer = 0; layer < count; ++layer) {
    if (test(layer)) layers.push_back(layer);
  }
  return layers;
}

/// The layers whose item in `list` passes `test`. Items past the model's `layers` are those of its drafter.
template <class Test>
std::vector<int> layers_whose(const json_value& list, int layers, Test test) {
  if (list.size() > max_layers) list.expected("a list of at most ", max_layers);
  const int listed = static_cast<int>(list.size());
  return layers_where(layers > 0 ? std::min(layers, listed) : listed,
                      [&](int layer) { return test(list.item(static_cast<std::size_t>(layer))); });
}

/// From a list of numbers, or from a string of them with commas between. They come sorted.
inline std::vector<int> layer_numbers_from(const json_value& listed) {
  std::vector<int> layers;
  if (listed.is_string()) {
    const std::string text = listed.as_string();
    for (std::size_t at = 0; (at = text.find_first_not_of(", ", at)) != std::string::npos;) {
      const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), layers.emplace_back());
      if (error != std::errc()) listed.expected("numbers of layers, with commas between");
      at = static_cast<std::size_t>(end - text.data());
    }
  } else if (listed.given()) {
    layers = listed.as_list([](const json_value& layer) { return layer.as_whole(0); });
  }
  std::ranges::sort(layers);
  return layers;
}

/// `leading` is how many dense layers the family starts with, unless the file says otherwise.
inline std::vector<int> dense_layers_from(const json_value& model, int layers, const setting<int>& leading) {
  if (const json_value kinds = model["mlp_layer_types"]; kinds.given()) {
    return layers_whose(kinds, layers, [](const json_value& kind) { return kind.as_string() == "dense"; });
  }
  if (const json_value listed = one_of(model, {"moe_layers", "moe_layers_enum"}); listed.given()) {
    const std::vector<int> sparse = layer_numbers_from(listed);
    return layers_where(layers, [&](int layer) { return !std::ranges::binary_search(sparse, layer); });
  }

  const json_value frequency = model["moe_layer_freq"];
  const json_value only_dense = model["mlp_only_layers"];
  const std::vector<int> listed =
      frequency.is_list()
          ? layers_whose(frequency, layers, [](const json_value& flag) { return flag.equals(0) || flag.equals(false); })
          : layer_numbers_from(only_dense);
  const int first = one_of(model, {leading.key, "first_k_dense_replace"})
                        .whole_or(frequency.is_list() || only_dense.given() ? 0 : leading.usual, 0, max_layers);
  const int last = model["moe_layer_end_index"].whole_or(-1, -1);
  const int every = frequency.is_list() ? 1 : frequency.whole_or(1, 1);
  const int step =
      one_of(model, {"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval"}).whole_or(1, 1);
  return layers_where(layers > 0 ? layers : first, [&](int layer) {
    return layer < first || (last >= 0 && layer > last) || layer % every != 0 || (layer + 1) % step != 0 ||
           std::ranges::binary_search(listed, layer);
  });
}

}  // namespace llmkit::detail
