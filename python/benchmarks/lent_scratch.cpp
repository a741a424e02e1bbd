// Calls of cases.py in C++, on lent scratch, for operations.py to time beside them. Each returns null or an error.
#include <cstddef>
#include <cstdint>
#include <exception>
#include <llmkit/llmkit.hpp>
#include <span>
#include <string>

namespace lk = llmkit;

/// As operations.py lays it out, in words of 64 bits.
struct arguments {
  cudaStream_t stream;
  const float* scores;
  const void* other;  ///< The step, the tokens or the correction.
  float* out;
  std::uint8_t* scratch;
  std::size_t scratch_bytes;
  std::int64_t rows;
  std::int64_t width;
};

namespace {

/// Hands out the memory for the results.
class results {
 public:
  explicit results(const arguments& given) : next_(given.out), rows_(given.rows) {}

  template <class T>
  T* vector(std::int64_t width = 1) {
    T* const first = reinterpret_cast<T*>(next_);
    next_ += (rows_ * width * std::int64_t{sizeof(T)} + 15) / 16 * 4;
    return first;
  }

  template <class T>
  auto table(std::int64_t width) {
    return lk::rows(vector<T>(width), rows_, width);
  }

 private:
  float* next_;
  std::int64_t rows_;
};

template <class Work>
const char* attempt(const arguments& given, Work work) {
  static std::string message;
  try {
    lk::gpu on{given.stream, std::span(given.scratch, given.scratch_bytes)};
    work(on, lk::rows(given.scores, given.rows, given.width), results(given));
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

constexpr auto sampler = lk::temperature(0.8f) | lk::top_k(50) | lk::top_p(0.9f);

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* time_sample(const arguments* given) {
  return attempt(*given, [&](lk::gpu& on, const auto& logits, results out) {
    const lk::rng noise{.seed = 1, .step = lk::on_device(static_cast<const std::int64_t*>(given->other))};
    lk::sample(on, sampler, logits, noise,
               {.tokens = out.vector<std::int64_t>(), .status = out.vector<lk::row_status>()});
  });
}

const char* time_apply(const arguments* given) {
  return attempt(*given, [&](lk::gpu& on, const auto& logits, results out) {
    lk::apply(on, sampler, logits, out.table<float>(given->width));
  });
}

const char* time_score_tokens(const arguments* given) {
  return attempt(*given, [&](lk::gpu& on, const auto& logits, results out) {
    const lk::score_outputs scored{out.vector<float>(), out.vector<std::int64_t>(), out.table<std::int64_t>(5),
                                   out.table<float>(5), out.vector<lk::row_status>()};
    lk::score_tokens(on, lk::chain(), logits, static_cast<const std::int64_t*>(given->other), scored);
  });
}

const char* time_route(const arguments* given) {
  return attempt(*given, [&](lk::gpu& on, const auto& gate, results out) {
    lk::route(on, lk::routers::deepseek_v3(static_cast<const float*>(given->other)), gate,
              {.ids = out.table<int>(8), .weights = out.table<float>(8), .status = out.vector<lk::row_status>()});
  });
}

const char* time_select(const arguments* given) {
  return attempt(*given, [&](lk::gpu& on, const auto& scores, results out) {
    const std::int64_t k = given->width / 8;
    lk::select(on, lk::top_k(k), scores,
               {.ids = out.table<int>(k), .counts = out.vector<int>(), .status = out.vector<lk::row_status>()});
  });
}
}
#pragma GCC visibility pop
