// Offers the backends every call that llmkit::compiled holds. This file compiles no kernel.
#include "backend/compile_call.hpp"
#include "backend/run_decode_call.hpp"
#include "backend/run_expert_call.hpp"
#include "backend/run_index_call.hpp"

namespace llmkit_test {

using place = lk::LLMKIT_TEST_PLACE;

template void run_expert_call(place& on, const expert_call& call);
template void run_index_call(place& on, const index_call& call);
template void run_decode_call(place& on, const decode_call& call);

namespace calls {
namespace {

using lk::detail::operation;

template <operation Kind, class Operation>
struct if_held {
  template <class Score>
  static bool run([[maybe_unused]] place& on, [[maybe_unused]] const auto& chain, [[maybe_unused]] const auto& input,
                  [[maybe_unused]] const any_call& call, [[maybe_unused]] Score score) {
    if constexpr (lk::detail::is_compiled<place, Kind, Score>) {
      return Operation::run(on, chain, input, call, score);
    } else {
      return false;
    }
  }
};

template <class Score>
using dynamic_calls =
    compiled<place, dynamic_chain, Score, if_held<operation::sample, sample>, if_held<operation::apply, apply>,
             if_held<operation::score_tokens, score_tokens>, if_held<operation::score_tokens, score_lists>,
             if_held<operation::select, select>, if_held<operation::route, route>,
             if_held<operation::verify, unpadded<verify>>, if_held<operation::perplexity, unpadded<perplexity>>>;

const dynamic_calls<f32> on_floats;
const dynamic_calls<f16> on_halves;
const dynamic_calls<bf16> on_bfloats;
const compiled<place, spliced_chain, f32, sample, apply> around_row_chains;

}  // namespace
}  // namespace calls
}  // namespace llmkit_test
