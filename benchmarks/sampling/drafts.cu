// Verifying drafts of three tokens, and the step that follows a plain draw.
#include <cstddef>
#include <cstdint>
#include <span>

#include "chains.cuh"

namespace bench {
namespace {

constexpr int length = 3;
constexpr int seed = 1234;

/// Every call starts from empty sequences, so that its drafts fit its noise.
class speculation {
 public:
  explicit speculation(inputs& in)
      : lengths_(in.zeroed<int>(most_rows)),
        state_{lk::rows(in.zeroed<int>(most_drafts), most_rows, length + 2), lengths_,
               in.zeroed<lk::finish_reason>(most_rows)},
        drawn_(in.zeroed<int>(most_rows)),
        out_{in.zeroed<int>(most_rows), drawn_},
        drafts_(in.zeroed<int>(most_drafts * calls_per_graph)),
        uniform_(in.zeroed<float>(std::size_t{most_rows} * length * in.vocabulary())) {}

  /// Prepares drafts that `chain` accepts in whole.
  [[nodiscard]] auto drafting(const auto& chain) const {
    return [*this, chain](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      const std::int64_t batch = logits.extent(0) / (length + 1);
      const std::int64_t width = logits.extent(1);
      for (int position = 0; position < length; ++position) {
        const auto rows = lk::rows(&logits(position, 0), batch, width, (length + 1) * width);
        lk::sample(on, chain, rows, {.seed = seed, .step = position, .same_on_replay = true}, drawn_);
        check(cudaMemcpy2DAsync(drafts_of(step) + position, length * sizeof(int), drawn_, sizeof(int), sizeof(int),
                                batch, cudaMemcpyDefault, on.stream()));
      }
    };
  }

  /// Prepares drafts of an id that is all but surely rejected.
  [[nodiscard]] auto guessing() const {
    return [*this](lk::gpu& on, const lk::row_span<float>& /*logits*/, int step) {
      check(cudaMemsetAsync(drafts_of(step), 0, most_drafts * sizeof(int), on.stream()));
    };
  }

  template <bool ByRejection>
  [[nodiscard]] auto verifying(const auto& chain) const {
    return [*this, chain](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      const std::int64_t batch = logits.extent(0) / (length + 1);
      const auto drafts = lk::rows(drafts_of(step), batch, length);
      restart(on);
      if constexpr (ByRejection) {
        lk::verify_by_rejection(on, chain, logits, drafts, lk::rows(uniform_, batch * length, logits.extent(1)), seed,
                                state_, out_);
      } else {
        lk::verify_by_matching(on, chain, logits, drafts, seed, state_, out_);
      }
    };
  }

  [[nodiscard]] auto decoding(const auto& chain) const {
    return [*this, chain](lk::gpu& on, const lk::row_span<float>& logits, int /*step*/) {
      restart(on);
      lk::sample(on, chain, logits, state_.noise(seed), drawn_);
      lk::advance(on, std::span(drawn_, logits.extent(0)), state_);
    };
  }

 private:
  static constexpr std::size_t most_drafts = std::size_t{most_rows} * (length + 2);

  [[nodiscard]] int* drafts_of(int step) const { return drafts_ + step * most_drafts; }
  void restart(lk::gpu& on) const { check(cudaMemsetAsync(lengths_, 0, most_rows * sizeof(int), on.stream())); }

  int* lengths_;
  lk::decode_state state_;
  int* drawn_;
  lk::draft_outputs out_;
  int* drafts_;
  const float* uniform_;
};

}  // namespace

void time_drafts(sampling_cases& cases, inputs& in) {
  const speculation with(in);
  const auto chain_with = [](int k, float p) { return lk::temperature(0.8f) | lk::top_k(k) | lk::top_p(p); };
  const auto chain = chain_with(50, 0.9f);
  const auto named = [](const char* name) { return workload{.name = name, .rows_each = length + 1}; };
  cases.time({"drafts: none; sample and advance"}, with.decoding(chain));
  cases.time(named("drafts: matching, all stand"), with.verifying<false>(chain), with.drafting(chain));
  cases.time(named("drafts: matching, none stands"), with.verifying<false>(chain), with.guessing());
  cases.time(named("drafts: rejection, all stand"), with.verifying<true>(chain), with.drafting(chain));
  cases.time(named("drafts: rejection, none stands"), with.verifying<true>(chain), with.guessing());
  cases.time(named("drafts: the same, temperature alone"), with.verifying<true>(chain_with(0, 1)), with.guessing());
}

}  // namespace bench
