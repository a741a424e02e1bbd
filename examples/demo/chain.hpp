// The demo's chain, parsed for the memory of the place where it runs.
#pragma once

#include <cstdint>
#include <llmkit/sampling.hpp>
#include <llmkit/text.hpp>
#include <span>
#include <string>
#include <vector>

#include "options.hpp"

namespace demo {

/// What the `$names` stand for. A list that is empty was not given.
struct named_arrays {
  std::span<const int> history = {};
  std::span<const int> ids = {};
  std::span<const int> ends = {};
  std::span<const float> values = {};
  std::span<llmkit::mirostat_state> mirostat = {};
  std::span<llmkit::adaptive_p_state> adaptive_p = {};
};

/// Throws `std::invalid_argument`, with a caret under the mistake.
template <class On>
llmkit::parsed_chain parse(On& on, const std::string& text, const named_arrays& arrays);

/// The chosen chain as llmkit prints it. Throws as `parse` does.
std::string chain_as_printed(const options& chosen);

/// The chosen chain with the arrays that it points at, and a fresh state for each row.
template <template <class...> class Vector>
class owning_chain {
 public:
  template <class On>
  owning_chain(On& on, const options& chosen, std::int64_t rows)
      : history_(chosen.history),
        ids_(chosen.ids),
        ends_(chosen.ends),
        values_(chosen.values),
        mirostat_(std::vector<llmkit::mirostat_state>(rows)),
        adaptive_p_(std::vector<llmkit::adaptive_p_state>(rows)),
        chain_(parse(on, chosen.chain, arrays())) {}

  owning_chain(const owning_chain&) = delete;
  owning_chain& operator=(const owning_chain&) = delete;

  [[nodiscard]] const llmkit::dynamic_chain& get() const { return chain_.chain(); }
  [[nodiscard]] const llmkit::parsed_chain& parsed() const { return chain_; }

  named_arrays arrays() {
    return {view(history_), view(ids_), view(ends_), view(values_), view(mirostat_), view(adaptive_p_)};
  }

 private:
  template <class T>
  static std::span<T> view(Vector<T>& values) {
    if constexpr (requires { values.data().get(); }) {
      return {values.data().get(), values.size()};
    } else {
      return values;
    }
  }

  Vector<int> history_;
  Vector<int> ids_;
  Vector<int> ends_;
  Vector<float> values_;
  Vector<llmkit::mirostat_state> mirostat_;
  Vector<llmkit::adaptive_p_state> adaptive_p_;
  llmkit::parsed_chain chain_;
};

}  // namespace demo
