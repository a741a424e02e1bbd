// Continuous batching: one CUDA graph is captured once, and serves requests that join and leave with their own
// settings.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <llmkit/llmkit.hpp>
#include <new>
#include <stdexcept>
#include <vector>

namespace lk = llmkit;

constexpr int vocab = 4096;
constexpr int slots = 3;  // the most requests at a time
constexpr int max_length = 32;
constexpr int no_grammar = -1;
constexpr int even_ids = 0;

struct request {
  std::vector<int> text;  // the prompt, and later the reply too
  int final_length = 0;
  float temperature = 1;
  int k = 0;
  float penalty = 1;
  int grammar = no_grammar;
  std::uint64_t seed = 0;
};

// All that the graph reads and writes. Managed memory keeps the example short; a server would copy what changes.
struct tables {
  std::uint32_t masks[vocab / 32] = {};  // a row for each grammar
  // By slot. A request keeps its slot.
  int texts[slots][max_length] = {};
  int lengths[slots] = {};
  float temperatures[slots] = {};
  int ks[slots] = {};
  float penalties[slots] = {};
  std::uint64_t seeds[slots] = {};
  // By row. Rows close up when a request leaves.
  int live_rows = 0;
  int slot_of[slots] = {};
  int grammar_of[slots] = {};
  float logits[slots * vocab] = {};
  int tokens[slots] = {};
};

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

// In place of a model: the likeliest ids are near the last token plus 7. A block for each row.
__global__ void run_model(tables* t) {
  const int row = static_cast<int>(blockIdx.x);
  if (row >= t->live_rows) return;
  const int slot = t->slot_of[row];
  const int last = t->texts[slot][t->lengths[slot] - 1];
  for (int id = static_cast<int>(threadIdx.x); id < vocab; id += static_cast<int>(blockDim.x)) {
    t->logits[row * vocab + id] = 4 - 0.3f * fabsf(static_cast<float>(id - last - 7));
  }
}

__global__ void append_tokens(tables* t) {
  const int row = static_cast<int>(threadIdx.x);
  if (row >= t->live_rows) return;
  const int slot = t->slot_of[row];
  t->texts[slot][t->lengths[slot]++] = t->tokens[row];
}

cudaGraphExec_t capture_step(lk::gpu& on, tables& t) {
  const auto by_slot = [&](const auto& values) { return lk::per_row(values, t.slot_of); };
  const lk::history past{.tokens = by_slot(lk::rows(&t.texts[0][0], slots, max_length)), .length = by_slot(t.lengths)};
  auto chain = lk::bitmask(lk::per_row(lk::rows(t.masks, 1, vocab / 32), t.grammar_of)) |
               lk::repetition_penalty(by_slot(t.penalties), past) | lk::temperature(by_slot(t.temperatures)) |
               lk::top_k(by_slot(t.ks));
  // The step is read from memory: a plain number would be frozen by the capture.
  const lk::rng noise{.seed = by_slot(t.seeds), .step = by_slot(t.lengths)};
  on.reserve(chain, slots, vocab);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t step = nullptr;
  check(cudaStreamBeginCapture(on.stream(), cudaStreamCaptureModeGlobal));
  run_model<<<slots, 256, 0, on.stream()>>>(&t);
  lk::sample(on, chain, lk::first_rows(lk::rows(t.logits, slots, vocab), &t.live_rows), noise, t.tokens);
  append_tokens<<<1, slots, 0, on.stream()>>>(&t);
  check(cudaStreamEndCapture(on.stream(), &graph));
  check(cudaGraphInstantiate(&step, graph));
  check(cudaGraphDestroy(graph));
  return step;
}

void admit(const request& joining, int slot, tables& t) {
  std::ranges::copy(joining.text, t.texts[slot]);
  t.lengths[slot] = static_cast<int>(joining.text.size());
  t.temperatures[slot] = joining.temperature;
  t.ks[slot] = joining.k;
  t.penalties[slot] = joining.penalty;
  t.seeds[slot] = joining.seed;
}

// Completes the requests, at most `at_once` at a time.
void serve(std::vector<request>& requests, int at_once, cudaGraphExec_t step, cudaStream_t stream, tables& t) {
  std::vector<request*> in_slot(at_once);
  for (auto waiting = requests.begin();;) {
    t.live_rows = 0;
    for (int slot = 0; slot < at_once; ++slot) {
      request*& owner = in_slot[slot];
      if (owner != nullptr && t.lengths[slot] == owner->final_length) {
        const int* text = t.texts[slot];
        owner->text.assign(text, text + t.lengths[slot]);
        owner = nullptr;
      }
      if (owner == nullptr && waiting != requests.end()) {
        owner = &*waiting++;
        admit(*owner, slot, t);
      }
      if (owner == nullptr) continue;
      t.slot_of[t.live_rows] = slot;
      t.grammar_of[t.live_rows++] = owner->grammar;
    }
    if (t.live_rows == 0) return;
    check(cudaGraphLaunch(step, stream));
    check(cudaStreamSynchronize(stream));
  }
}

int main() {
  void* memory = nullptr;
  if (cudaMallocManaged(&memory, sizeof(tables)) != cudaSuccess) {
    std::printf("This example needs a GPU: %s\n", cudaGetErrorString(cudaGetLastError()));
    return 77;  // ctest's "skipped"
  }
  tables& t = *new (memory) tables;
  std::ranges::fill(t.masks, 0x55555555u);

  lk::gpu on{cudaStreamPerThread};
  cudaGraphExec_t step = capture_step(on, t);
  check(cudaStreamSynchronize(on.stream()));

  std::vector<request> together{
      {.text = {100}, .final_length = 5, .temperature = 0},
      {.text = {200, 204}, .final_length = 12, .temperature = 0.8f, .k = 20, .grammar = even_ids, .seed = 1},
      {.text = {300}, .final_length = 3, .temperature = 1.5f, .seed = 2},
      {.text = {407, 400}, .final_length = 4, .temperature = 0, .penalty = 2},
      {.text = {500}, .final_length = 9, .k = 5, .penalty = 1.2f, .seed = 3}};
  std::vector<request> alone = together;
  serve(together, slots, step, on.stream(), t);
  serve(alone, 1, step, on.stream(), t);

  for (std::size_t i = 0; i < together.size(); ++i) {
    for (const int token : together[i].text) std::printf("%d ", token);
    std::printf("(%s)\n", together[i].text == alone[i].text ? "the same alone" : "DIFFERENT alone");
  }
  cudaGraphExecDestroy(step);
  cudaFree(memory);
}
