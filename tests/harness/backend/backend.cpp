#include "backend/backend.hpp"

#include <stdexcept>
#include <vector>

#include "backend/arena.hpp"

namespace llmkit_test {
namespace {

template <class View>
lk::row_span<float> as_floats(const View& view, arena& memory) {
  std::vector<float> values;
  for (std::int64_t r = 0; r < view.extent(0); ++r) {
    const auto row = memory.read(std::span(view.data_handle() + r * view.stride(0), view.extent(1)));
    values.insert(values.end(), row.begin(), row.end());
  }
  return lk::rows(memory.copy_of(values), view.extent(0), view.extent(1));
}

}  // namespace

void backend::run(const any_chain& chain, const any_input& input, const any_call& call) {
  if (try_run(chain, input, call)) return;

  arena memory(*this);  // freeing a GPU's memory waits for the call
  if (const auto* floats = std::get_if<lk::row_span<float>>(&input.scores); floats == nullptr) {
    const auto widened = std::visit([&](const auto& view) { return as_floats(view, memory); }, input.scores);
    ++widened_calls_;
    run(chain, {widened, input.first_rows}, call);
  } else if (const auto* stages = std::get_if<dynamic_chain>(&chain)) {
    const auto no_chains = lk::per_row(std::span<const dynamic_chain>(), memory.filled(floats->extent(0), -1));
    run(join(*stages, {}, {no_chains, 0}), input, call);
  } else {
    throw std::logic_error("the tests do not compile this mix of types");
  }
}

}  // namespace llmkit_test
