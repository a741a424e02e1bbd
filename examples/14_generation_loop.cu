// A generation loop that runs four steps at a time from one CUDA graph. The device finishes sequences on end tokens,
// stop sequences and length, and the host watches the text for stop strings.
#include <thrust/universal_vector.h>

#include <cstdio>
#include <llmkit/decode.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace lk = llmkit;

constexpr int batch = 4;
constexpr int vocab = 128;  // a token is a character
constexpr int capacity = 64;
constexpr int end_token = 0;
constexpr int steps_per_launch = 4;

__device__ const char scripts[batch][capacity] = {"The cat sat down.", "Q: why? A: because Q: and why that?",
                                                  "and on and on and on and on and on", "Say when\n\nand more"};

// In place of a model: it is sure that each row goes on as its script does.
__global__ void run_model(const int* lengths, float* logits) {
  const unsigned row = blockIdx.x;
  logits[row * vocab + threadIdx.x] = static_cast<int>(threadIdx.x) == scripts[row][lengths[row]] ? 20 : 0;
}

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

cudaGraphExec_t capture_steps(lk::gpu& on, const lk::decode_state& state, const int* lengths, float* logits,
                              thrust::universal_vector<int>& drawn) {
  const auto chain = lk::repetition_penalty(1.1f, state.history()) | lk::temperature(0.8f) | lk::top_p(0.9f);
  on.reserve(chain, batch, vocab);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t steps = nullptr;
  check(cudaStreamBeginCapture(on.stream(), cudaStreamCaptureModeGlobal));
  for (int step = 0; step < steps_per_launch; ++step) {
    run_model<<<batch, vocab, 0, on.stream()>>>(lengths, logits);
    lk::sample(on, chain, lk::rows(logits, batch, vocab), state.noise(42), drawn);
    lk::advance(on, drawn, state);
  }
  check(cudaStreamEndCapture(on.stream(), &graph));
  check(cudaGraphInstantiate(&steps, graph));
  check(cudaGraphDestroy(graph));
  return steps;
}

// What a user is shown of one sequence.
struct reply {
  lk::stop_matcher matcher;
  std::string text = {};
  int tokens_read = 0;
};

int main() {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::printf("This example needs a GPU.\n");
    return 77;  // ctest's "skipped"
  }
  // Managed memory keeps the example short; a server would copy what changes.
  thrust::universal_vector<int> texts(batch * capacity);
  thrust::universal_vector<int> lengths(batch);
  thrust::universal_vector<lk::finish_reason> finished(batch);
  thrust::universal_vector<int> drawn(batch);
  thrust::universal_vector<float> logits(batch * vocab);
  const thrust::universal_vector<int> end_tokens{end_token};
  const thrust::universal_vector<int> blank_line{'\n', '\n'};
  const thrust::universal_vector<int> ends{2};
  const thrust::universal_vector<int> limits{50, 50, 20, 50};
  const lk::decode_state state{
      .tokens = lk::rows(texts, batch, capacity),
      .lengths = lengths,
      .finished = finished,
      .prompt_length = 0,
      .stops = {.end_tokens = end_tokens, .sequences = {blank_line, ends}, .max_new_tokens = lk::per_row(limits)}};

  lk::gpu on{cudaStreamPerThread};
  cudaGraphExec_t steps = capture_steps(on, state, lengths.data().get(), logits.data().get(), drawn);
  std::vector replies(batch, reply{lk::stop_matcher({"Q: and", "THE END"})});
  for (bool is_any_running = true; is_any_running;) {
    check(cudaGraphLaunch(steps, on.stream()));
    check(cudaStreamSynchronize(on.stream()));
    is_any_running = false;
    for (int row = 0; reply & own : replies) {
      for (; own.tokens_read < lengths[row]; ++own.tokens_read) {
        const int token = texts[row * capacity + own.tokens_read];
        if (token != end_token && token != '\n') own.text += own.matcher.feed(std::string(1, static_cast<char>(token)));
      }
      if (own.matcher.stopped()) finished[row] = lk::finish_reason::stop_sequence;  // the device leaves it alone now
      is_any_running |= finished[row++] == lk::finish_reason::none;
    }
  }

  const char* const reasons[] = {"running", "end token", "stop sequence", "length", "no token"};
  for (int row = 0; reply & own : replies) {
    own.text += own.matcher.flush();
    const lk::finish_reason reason = finished[row++];
    std::printf("\"%s\" (%s)\n", own.text.c_str(),
                own.matcher.stopped() ? "stop string" : reasons[static_cast<int>(reason)]);
  }
  cudaGraphExecDestroy(steps);
}
