#include "split_case.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <set>

namespace llmkit_test {

using lk::detail::text_of;

std::vector<float> random_floats(int count, std::uint64_t number) {
  dice random = dice_for(number);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.uniform(-2, 2));
  return values;
}

std::string difference(const split_results& split, const split_results& whole) {
  std::string found;
  const auto compare = [&](const char* name, const auto& own, const auto& expected, double tolerance) {
    for (std::size_t i = 0; i < expected.size() && found.empty(); ++i) {
      const auto a = static_cast<double>(own.at(i));
      const auto b = static_cast<double>(expected[i]);
      if (a != b && !(std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b) / 16) && std::isfinite(b)))
        found = text_of(name, "[", i, "] is ", a, ", but ", b, " on one rank");
    }
  };
  compare("status", split.status, whole.status, 0);
  compare("tokens", split.tokens, whole.tokens, 0);
  compare("ranks", split.ranks, whole.ranks, 0);
  compare("top_ids", split.top_ids, whole.top_ids, 0);
  compare("states", split.states, whole.states, 0);
  compare("logprobs", split.logprobs, whole.logprobs, 1e-5);
  compare("top_logprobs", split.top_logprobs, whole.top_logprobs, 1e-5);
  compare("entropy", split.entropy, whole.entropy, 1e-5);
  return found;
}

split_case::split_case(std::uint64_t number, int ranks, const case_limits& limits)
    : limits_(limits), random_(dice_for(number)) {
  vocab_ = random_.chance(0.03) ? random_.one_of({151936, 270001}) : random_.one_of({8, 130, 1000, 2049, 4096, 20000});
  vocab_ = std::min(vocab_, limits.most_vocab);
  rows_ = vocab_ > 20000 ? 2 : random_.one_of({1, 2, 3, 9});
  gap_ = random_.one_of({0, 0, 3});
  text = text_of("case ", number, ": ", ranks, " ranks, ", rows_, " rows of ", vocab_, ";");
  split(ranks);
  for (int i = 0; i < 12; ++i) likely_ids_.push_back(random_.below(vocab_));
  for (const int first : firsts_) likely_ids_.push_back(std::max(first - random_.below(2), 0));
  scores_.resize(static_cast<std::size_t>(rows_) * vocab_);
  for (int row = 0; row < rows_; ++row)
    fill_row(std::span(scores_).subspan(static_cast<std::size_t>(row) * vocab_, vocab_));
  live_rows_ = store(std::vector{random_.chance(0.2) ? random_.below(rows_) : rows_});
  noise = {.seed = random_.bits(), .step = random_.below(100), .same_on_replay = true};
  if (random_.chance(0.3)) noise.seed = lk::per_row(random_array<std::uint64_t>(rows_, [&] { return random_.bits(); }));
  past_ = {.tokens = random_ids(random_.one_of({5, 300})), .prompt_length = 3};
  make_chain();
  make_outputs();
}

void* split_case::store_bytes(const void* bytes, std::size_t size) {
  if (!limits_.on_gpu) return std::memcpy(memory_.emplace_back(std::malloc(size), std::free).get(), bytes, size);
  void* own = memory_.emplace_back(lk::detail::allocate_on_device(size)).get();
  lk::detail::check_cuda(cudaMemcpy(own, bytes, size, cudaMemcpyDefault), "storing");
  lk::detail::wait_for_stream(nullptr);
  return own;
}

template <class T>
std::vector<T> split_case::load(std::span<T> array) const {
  if (!limits_.on_gpu || array.empty()) return {array.begin(), array.end()};
  std::vector<T> values(array.size());
  lk::detail::check_cuda(cudaMemcpy(values.data(), array.data(), array.size_bytes(), cudaMemcpyDefault), "loading");
  return values;
}

split_results split_case::read() const {
  if (limits_.on_gpu) lk::detail::check_cuda(cudaDeviceSynchronize(), "waiting");
  split_results all{load(tokens_),   load(status_),       load(ranks_),   load(top_ids_),
                    load(logprobs_), load(top_logprobs_), load(entropy_), {}};
  for (const auto& state : states_) {
    for (const float field : load(state)) all.states.push_back(field);
  }
  return all;
}

void split_case::split(int ranks) {
  std::set<int> edges{0, vocab_};
  const int unit = vocab_ >= 2000 ? random_.one_of({1, 1, 8, 128}) : 1;
  while (std::ssize(edges) <= ranks) {
    // Some slices are narrower than a tile, or than a count.
    edges.insert(random_.chance(0.2) ? std::min(*std::next(edges.begin()) + 1 + random_.below(40), vocab_)
                                     : random_.below(vocab_) / unit * unit);
  }
  firsts_.assign(edges.begin(), std::prev(edges.end()));
  if (random_.chance(0.3)) random_.shuffle(firsts_);
  for (const int first : firsts_) widths_.push_back(*edges.upper_bound(first) - first);
}

void split_case::fill_row(std::span<float> row) {
  enum : std::uint8_t { peaked, flat, tied, sparse, masked_by_least, dead, faulty, rising };
  const int shape =
      random_.one_of<int>({peaked, peaked, peaked, flat, tied, sparse, masked_by_least, dead, faulty, rising});
  for (int id = 0; id < vocab_; ++id) {
    const auto any = static_cast<float>(random_.uniform(-4, 4));
    row[id] = shape == flat ? any / 64 : (shape == tied ? std::round(any / 4) : any);
    if (shape == sparse || shape == dead) row[id] = -INFINITY;
    if (shape == masked_by_least) row[id] = -3e38f;
    if (shape == rising) row[id] = static_cast<float>(id) / 256;
  }
  if (shape == flat || shape == tied || shape == dead) return;
  for (const int id : likely_ids_) {
    if (random_.chance(shape == peaked ? 0.9 : 0.15)) row[id] = static_cast<float>(random_.uniform(4, 12));
  }
  if (shape == faulty) row[random_id()] = random_.one_of({NAN, NAN, INFINITY});
}

int split_case::random_id() {
  return random_.chance(0.6) ? likely_ids_[random_.below(std::ssize(likely_ids_))] : random_.below(vocab_);
}

lk::id_list split_case::random_ids(int width) {
  return lk::rows(random_array<int>(rows_ * width, [&] { return random_id(); }), rows_, width);
}

template <class T>
lk::param<T> split_case::random_param(std::initializer_list<T> choices) {
  if (random_.chance(0.7)) return random_.one_of(choices);
  return lk::per_row(random_array<T>(rows_, [&] { return random_.one_of(choices); }));
}

lk::dynamic_chain split_case::entrywise_stage() {
  const int words = (vocab_ + 31) / 32;
  const auto random_word = [&] { return static_cast<int>(random_.bits()); };
  const auto counts = [&] {
    const auto generated = random_array<int>(rows_ * vocab_, [&] { return random_.below(3); });
    return lk::token_counts{.generated = lk::rows(generated, rows_, vocab_)};
  };
  const auto factors = [&] { return random_array<float>(vocab_, [&] { return random_.one_of({0.5f, 1.0f, 2.0f}); }); };
  if (random_.chance(0.12)) return budget_stage();
  switch (random_.below(limits_.has_few_stages ? 5 : 23)) {
    case 0:
    case 1:
      return lk::temperature(random_param({0.0f, 0.5f, 0.8f, 1.0f, 3.0f}));
    case 2:
      return lk::repetition_penalty(random_param({0.7f, 1.5f}), past_);
    case 3:
      return lk::bitmask(lk::rows(random_array<int>(rows_ * words, random_word), rows_, words));
    case 4:
      return lk::min_tokens(random_param({0, 1000, 1000}), random_ids(random_.one_of({1, 60})), past_);
    case 5:
      return lk::allow(random_ids(random_.one_of({1, 3, 200})));
    case 6:
      return lk::ban(random_ids(8));
    case 7:
      return lk::logit_bias(random_ids(2), store(std::vector{6.0f, -3.0f}));
    case 8:
      return lk::dry(0.8f, past_, {.allowed_length = 1});
    case 9:
      return lk::above(random_param({-1.0f, 9.0f}));
    case 10:
      return lk::frequency_penalty(0.9f, counts(), {.skip_prompt = true});
    case 11:
      return lk::presence_penalty(2, counts(), {.skip_prompt = true});
    case 12:
      return lk::repetition_penalty(1.3f, counts(), {.skip_prompt = true});
    case 13:
      return lk::frequency_penalty(0.3f, past_);
    case 14:
      return lk::presence_penalty(-1, past_);
    case 15:
      return lk::no_repeat_ngram(2, past_);
    case 16:
      return lk::sequence_bias({random_ids(3), store(std::vector{1, 3})}, store(std::vector{5.0f, 9.0f}), past_);
    case 17:
      return lk::softcap(6);
    case 18:
      return lk::bias(factors());
    case 19:
      return lk::scale_each(factors());
    case 20:
      return lk::scale(1.5f);
    case 21:
      return lk::sigmoid();
    default:
      return lk::sqrt_softplus();
  }
}

/// The history opens its span with its first token, in most rows.
lk::dynamic_chain split_case::budget_stage() {
  const lk::thinking_markers markers{.open = past_.tokens.first(1), .close = random_ids(2)};
  return lk::thinking_budget(random_param({0, 0, 1, -1}), markers, past_);
}

lk::dynamic_chain split_case::gating_stage() {
  switch (random_.below(7)) {
    case 0:
      return lk::softmax();
    case 1:
      return lk::sigmoid() | lk::normalize();
    case 2:
      return lk::sigmoid() | lk::clamped_normalize(0.5f);
    case 3:
      return lk::top_groups({.groups = vocab_ % 2 == 0 ? 2 : 1, .keep = 1, .best = 1});
    case 4:
      return lk::choose_by(lk::pick(random_ids(30)));
    case 5:
      return lk::choose_by(lk::repetition_penalty(2, past_) | lk::top_k(4));
    default:
      return lk::sparse_mixer();
  }
}

lk::dynamic_chain split_case::any_stage() {
  const auto fresh = [&]<class State>(State /*kind*/) {
    const std::span<State> states = store(std::vector<State>(rows_));
    states_.emplace_back(reinterpret_cast<float*>(states.data()), 2 * states.size());
    return lk::per_row(states);
  };
  switch (random_.below(limits_.has_few_stages ? 6 : 16)) {
    case 0:
    case 1:
      return lk::top_p(random_param({0.3f, 0.9f, 1.0f}));
    case 2:
      return lk::min_p(random_param({0.0f, 0.05f}), {.min_keep = random_.one_of({1, 4})});
    case 3:
      return lk::mirostat(4, 0.1f, fresh(lk::mirostat_state{}));
    case 4:
      return lk::top_k(random_.one_of({3, 2000}));
    case 6:
      return lk::typical(0.8f);
    case 7:
      return lk::xtc(0.05f, 0.7f);
    case 8:
      return lk::dynamic_temperature(1, 0.5f);
    case 9:
      return lk::adaptive_p(0.3f, 0.9f, fresh(lk::adaptive_p_state{}));
    case 10:
      return lk::top_n_sigma(1);
    case 11:
      return lk::epsilon_cutoff(0.01f);
    case 12:
      return lk::eta_cutoff(0.02f);
    case 13:
    case 14:
      return gating_stage();
    default:
      return entrywise_stage();
  }
}

lk::dynamic_chain split_case::count_stage() {
  if (random_.chance(0.7)) return lk::top_k(random_.one_of({1, 2, 20, 50, 50, 128, 129, 1024}));
  most_count_ = random_.one_of({40, 200});
  return lk::top_k(lk::per_row(random_array<int>(rows_, [&] { return 1 + random_.below(most_count_); })));
}

void split_case::make_chain() {
  lk::dynamic_chain stages;
  for (int left = random_.below(4); left > 0; --left) stages |= entrywise_stage();
  const int kind = random_.below(8);
  if (kind < 4) stages |= count_stage();
  if (kind == 4)
    stages |= lk::min_p(random_param({0.0f, 0.001f, 0.3f})) | lk::temperature(random_param({0.0f, 0.6f, 1.0f}));
  if (kind < 4 || kind > 5) {
    for (int left = random_.below(3) + (kind > 5 ? 1 : 0); left > 0; --left) stages |= any_stage();
  }
  chain = lk::detail::spliced_chain(stages);
  lk::detail::link_traits<lk::dynamic_chain>::for_each(stages, [&]<class Stage>(const Stage& /*stage*/) {
    if constexpr (requires { Stage::name; }) text += text_of(" ", Stage::name);
  });
  if (limits_.has_few_stages || !random_.chance(0.1)) return;

  text += " row_chains";
  const lk::row_chains own(lk::per_row(random_array<lk::dynamic_chain>(rows_, [&] { return any_stage(); })), 1000);
  chain = random_.chance(0.5) ? lk::detail::spliced_chain(stages | own) : lk::detail::spliced_chain(own | stages);
}

void split_case::make_outputs() {
  const auto maybe = [&]<class T>(bool is_wanted, int count, T unwritten) {
    return is_wanted ? store(std::vector<T>(count, unwritten)) : std::span<T>();
  };
  const bool is_scored = states_.empty() && random_.chance(0.35);
  const int each = is_scored ? random_.one_of({1, 1, 3, 70}) : 1;
  if (is_scored) given = random_array<int>(rows_ * each, [&] { return random_.chance(0.1) ? vocab_ : random_id(); });
  if (each > 1) listed = lk::rows(given, rows_, each);
  const int top = random_.one_of({0, 0, 0, 0, 1, 5, 200});
  outputs.tokens = tokens_ = maybe(true, rows_, std::int64_t{-7});
  outputs.status = status_ = maybe(true, rows_, lk::row_status::truncated);
  logprobs_ = maybe(random_.chance(0.6), rows_ * each, 7.0f);
  ranks_ = maybe(random_.chance(is_scored ? 0.5 : 0.25), rows_ * each, -7);
  entropy_ = maybe(is_scored && random_.chance(0.5), rows_, 7.0f);
  top_ids_ = maybe(top > 0, rows_ * (top + 1), std::int64_t{-7});
  top_logprobs_ = maybe(top > 0 && random_.chance(0.7), rows_ * top, 7.0f);
  if (!logprobs_.empty()) outputs.logprobs = logprobs_;
  if (!ranks_.empty()) outputs.ranks = ranks_;
  if (!top_ids_.empty()) outputs.top_ids = lk::rows(top_ids_, rows_, top, top + 1);
  if (!top_logprobs_.empty()) outputs.top_logprobs = lk::rows(top_logprobs_, rows_, top);
  scores = {.top_ids = outputs.top_ids, .top_logprobs = outputs.top_logprobs, .status = status_};
  if (!logprobs_.empty()) scores.logprobs = lk::rows(logprobs_, rows_, each);
  if (!ranks_.empty()) scores.ranks = lk::rows(ranks_, rows_, each);
  if (!entropy_.empty()) scores.entropy = entropy_;
  outputs.raw = !is_scored && random_.chance(0.3);
  text += text_of(is_scored ? text_of("; scored ", each) : "; drawn", outputs.raw ? " raw" : "", ", top ", top);
}

}  // namespace llmkit_test
