// Verifying drafts of three tokens and trees of 64 nodes, and the step that follows a plain draw.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "chains.cuh"

namespace bench {
namespace {

constexpr int seed = 1234;

/// Every call starts from empty sequences, so that its drafts fit its noise.
class speculation {
 public:
  /// The first nodes of each draft are a path of `length` tokens.
  speculation(inputs& in, int length, int nodes)
      : length_(length),
        nodes_(nodes),
        lengths_(in.zeroed<int>(most_rows)),
        state_{lk::rows(in.zeroed<int>(std::size_t{most_rows} * (length + 2)), most_rows, length + 2), lengths_,
               in.zeroed<lk::finish_reason>(most_rows)},
        drawn_(in.zeroed<int>(most_rows)),
        out_{in.zeroed<int>(most_rows), drawn_},
        tokens_(in.zeroed<int>(all_nodes() * calls_per_graph)) {}

  [[nodiscard]] lk::history past() const { return state_.history(); }

  /// Prepares a path that `chain` accepts in whole.
  [[nodiscard]] auto drafting(const auto& chain) const {
    return [*this, chain](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      const std::int64_t batch = logits.extent(0) / nodes_;
      const std::int64_t width = logits.extent(1);
      for (int position = 0; position < length_; ++position) {
        const auto rows = lk::rows(&logits(position, 0), batch, width, nodes_ * width);
        lk::sample(on, chain, rows, {.seed = seed, .step = position, .same_on_replay = true}, drawn_);
        check(cudaMemcpy2DAsync(tokens_of(step) + position + 1, nodes_ * sizeof(int), drawn_, sizeof(int), sizeof(int),
                                batch, cudaMemcpyDefault, on.stream()));
      }
    };
  }

  /// Prepares drafts of an id that is all but surely rejected.
  [[nodiscard]] auto guessing() const {
    return [*this](lk::gpu& on, const lk::row_span<float>& /*logits*/, int step) {
      check(cudaMemsetAsync(tokens_of(step), 0, all_nodes() * sizeof(int), on.stream()));
    };
  }

  [[nodiscard]] auto matching(const auto& chain) const {
    return [*this, chain](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      restart(on);
      lk::verify_by_matching(on, chain, logits, drafts_of(logits, step), seed, state_, out_);
    };
  }

  [[nodiscard]] auto rejecting(const auto& chain, const float* of_draft, int width,
                               lk::rejection_options options = {}) const {
    return [=, *this](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      const auto drafts = drafts_of(logits, step);
      restart(on);
      lk::verify_by_rejection(on, chain, logits, drafts, lk::rows(of_draft, drafts.extent(0) * length_, width), seed,
                              state_, out_, options);
    };
  }

  /// All further nodes branch off the path.
  [[nodiscard]] auto walking(inputs& in, const auto& chain, int path_width) const {
    std::vector<int> all(all_nodes());
    for (int i = 0; int& parent : all) {
      const int node = i++ % nodes_;
      parent = node <= length_ ? node - 1 : node % length_;
    }
    const int* parents = in.copy_of(all);
    int* path = in.zeroed<int>(all_nodes());
    return [=, *this](lk::gpu& on, const lk::row_span<float>& logits, int step) {
      const std::int64_t batch = logits.extent(0) / nodes_;
      restart(on);
      lk::verify_tree(on, chain, logits, {lk::rows(tokens_of(step), batch, nodes_), lk::rows(parents, batch, nodes_)},
                      seed, state_, {out_.accepted, out_.next, lk::rows(path, batch, path_width)});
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
  [[nodiscard]] std::size_t all_nodes() const { return std::size_t{most_rows} * nodes_; }
  [[nodiscard]] int* tokens_of(int step) const { return tokens_ + step * all_nodes(); }

  [[nodiscard]] lk::row_span<int> drafts_of(const lk::row_span<float>& logits, int step) const {
    return lk::rows(tokens_of(step) + 1, logits.extent(0) / nodes_, length_, nodes_);
  }

  void restart(lk::gpu& on) const { check(cudaMemsetAsync(lengths_, 0, most_rows * sizeof(int), on.stream())); }

  int length_;
  int nodes_;
  int* lengths_;
  lk::decode_state state_;
  int* drawn_;
  lk::draft_outputs out_;
  int* tokens_;
};

void time_plain_drafts(report& out, const options& chosen, inputs& in) {
  constexpr int length = 3;
  sampling_cases cases(out, chosen, {{1, 16, 64, 256}, usual_vocabulary});
  const speculation with(in, length, length + 1);
  const auto chain = top_k_chain();
  const int width = in.vocabulary();
  const float* uniform = in.zeroed<float>(std::size_t{most_rows} * length * width);
  const auto named = [](const char* name, figures at_most = {}) {
    return workload{.name = name, .at_most = at_most, .rows_each = length + 1};
  };
  cases.time({"drafts: none; sample and advance"}, with.decoding(chain));
  cases.time(named("drafts: matching, all stand", {13, 24, 0, 181}), with.matching(chain), with.drafting(chain));
  cases.time(named("drafts: matching, none stands"), with.matching(chain), with.guessing());
  cases.time(named("drafts: the same, with a penalty"),
             with.matching(lk::repetition_penalty(1.1f, with.past()) | chain), with.guessing());
  const auto by_token = with.rejecting(chain, uniform, width);
  cases.time(named("drafts: rejection, all stand", {22, 45, 0, 309}), by_token, with.drafting(chain));
  cases.time(named("drafts: rejection, none stands"), by_token, with.guessing());
  cases.time(named("drafts: the same, temperature alone"),
             with.rejecting(lk::temperature(0.8f) | lk::top_k(0) | lk::top_p(1), uniform, width), with.guessing());

  std::vector<int> ids(width / 4);
  std::ranges::generate(ids, [id = 0]() mutable { return 4 * id++; });
  cases.time(named("drafts: rejection, a quarter of the ids"),
             with.rejecting(chain, uniform, width / 4, {.target_ids = in.copy_of(ids)}), with.guessing());
  cases.time(named("drafts: block, all stand"), with.rejecting(chain, uniform, width, {.by_block = true}),
             with.drafting(chain));
}

void time_trees(report& out, options chosen, inputs& in) {
  constexpr int depth = 6;
  constexpr int nodes = 64;
  constexpr int most_trees = 64;  // the logits of more would not fit most GPUs
  if (std::erase_if(chosen.rows, [](int batch) { return batch > most_trees; }) > 0 && chosen.rows.empty()) return;
  sampling_cases cases(out, chosen, {{1, 16}, usual_vocabulary});
  const speculation with(in, depth, nodes);
  const auto chain = top_k_chain();
  int* drawn = in.zeroed<int>(std::size_t{most_trees} * nodes);
  const workload every_node{.name = "drafts: sample on 64 rows each", .rows_each = nodes};
  cases.time(every_node, [=](lk::gpu& on, const lk::row_span<float>& logits, int step) {
    lk::sample(on, chain, logits, noise_at(step), drawn);
  });
  const auto named = [&](const char* name) {
    return workload{.name = name, .at_most = {22}, .relative = {{every_node.name}, 1.15f}, .rows_each = nodes};
  };
  cases.time(named("drafts: tree of 64 nodes, 6 stand"), with.walking(in, chain, nodes), with.drafting(chain));
  cases.time(named("drafts: the same, with a path of 7"), with.walking(in, chain, depth + 1), with.drafting(chain));
}

}  // namespace

void time_drafts(report& out, const options& chosen) {
  inputs in(chosen.width.value_or(usual_vocabulary), 0);
  time_plain_drafts(out, chosen, in);
  time_trees(out, chosen, in);
}

}  // namespace bench
