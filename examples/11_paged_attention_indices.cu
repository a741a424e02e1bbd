// The indices of sparse attention: the best 2,048 cached positions of each sequence, as slots of a paged cache.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sequence.h>
#include <thrust/tabulate.h>

#include <cstdint>
#include <cstdio>
#include <llmkit/sparse.hpp>

namespace lk = llmkit;

constexpr int batch = 3;
constexpr int longest = 65536;
constexpr int k = 2048;
constexpr int page_size = 64;
constexpr int pages_each = longest / page_size;

// In place of an indexer: later positions score higher, but the first is a sink that beats them all.
struct indexer_score {
  __host__ __device__ float operator()(std::int64_t i) const {
    return static_cast<float>(i % longest == 0 ? longest : i % longest);
  }
};

int main() {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::printf("This example needs a GPU.\n");
    return 77;  // ctest's "skipped"
  }
  thrust::device_vector<float> scores(batch * longest);
  thrust::tabulate(scores.begin(), scores.end(), indexer_score{});
  const thrust::device_vector<int> lengths{50000, 100, 0};

  // In place of an allocator, which has handed out the pages from the last one down.
  thrust::device_vector<int> pages(batch * pages_each);
  thrust::sequence(pages.rbegin(), pages.rend());

  thrust::device_vector<int> slots(batch * k);
  thrust::device_vector<int> counts(batch);

  lk::gpu on;
  lk::select(on, lk::top_k(k), lk::windows(lk::rows(scores, batch, longest), 0, lengths),
             {.ids = lk::rows(slots, batch, k),
              .counts = counts,
              .pages = {.table = lk::rows(pages, batch, pages_each), .size = page_size}});

  const thrust::host_vector<int> listed = slots;
  for (int row = 0; row < batch; ++row) {
    const int first = row * k;
    std::printf("%d of %d positions: slots %d, %d ... %d\n", static_cast<int>(counts[row]),
                static_cast<int>(lengths[row]), listed[first], listed[first + 1], listed[first + k - 1]);
  }
}
