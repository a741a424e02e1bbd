// The host's side of `measure_activation`: the shuffle, the unions of the batches, and their statistics.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <llmkit/kernels/activation_union.hpp>
#include <llmkit/runtime/place_memory.hpp>
#include <llmkit/runtime/run_job.hpp>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace llmkit {

struct activation_options {
  std::int64_t batch_size = 1;
  std::uint64_t seed = 0;  ///< Of the shuffle.
  /// Called after each piece, with the rows that are done and all rows.
  std::function<void(std::int64_t done, std::int64_t rows)> progress = {};
};

/// Of the number of neurons that any row of a batch activates.
struct activation_stats {
  double mean = 0;
  double deviation = 0;          ///< Of the population.
  double share = 0;              ///< The mean over the number of neurons.
  std::vector<int> counts = {};  ///< The number itself, for each batch.
};

namespace detail {

/// Fisher and Yates's shuffle. Unlike `std::shuffle`, it is the same with every standard library.
inline std::vector<std::uint32_t> shuffled_places(int rows, std::uint64_t seed) {
  std::vector<std::uint32_t> places(static_cast<std::size_t>(rows));
  std::iota(places.begin(), places.end(), 0u);
  std::mt19937_64 random(seed);
  for (std::size_t left = places.size(); left > 1; --left) std::swap(places[left - 1], places[random() % left]);
  return places;
}

inline activation_stats stats_of(const std::vector<std::uint32_t>& counts, int neurons) {
  const auto batches = static_cast<double>(counts.size());
  const double mean = std::accumulate(counts.begin(), counts.end(), 0.0) / batches;
  double squares = 0;
  for (const double count : counts) squares += (count - mean) * (count - mean);
  return {mean, std::sqrt(squares / batches), mean / neurons, {counts.begin(), counts.end()}};
}

/// The unions of all batches, which grow as the rows pass.
template <class On>
class batch_unions {
 public:
  batch_unions(On& on, int rows, int neurons, const activation_options& options)
      : on_(on),
        neurons_(neurons),
        batch_size_(static_cast<int>(options.batch_size)),
        batches_(static_cast<std::size_t>(rows / batch_size_)),
        places_(on, static_cast<std::size_t>(rows)),
        unions_(on,
                batch_size_ > 1 ? batches_ * static_cast<std::size_t>(tiles_in(neurons)) * tile_bits::word_count : 0),
        counts_(on, batches_) {
    places_.write(shuffled_places(rows, options.seed));
  }

  /// Returns when it has read the piece.
  template <class T>
  void add(const matrix<const T>& piece, int first_row) {
    if (piece.width != neurons_) {
      refuse("the piece from row ", first_row, " has width ", piece.width, "; it must have ", neurons_,
             ", as the first");
    }
    const block_grid grid{piece.count, warps_on<On>(union_work<T>::max_threads)};
    run_work(on_, grid,
             union_work<T>{piece, places_.data() + first_row, batch_size_, static_cast<int>(batches_), unions_.data(),
                           counts_.data()});
    place_words<On>::wait_for(on_);
  }

  [[nodiscard]] activation_stats stats() const {
    std::vector<std::uint32_t> counts(batches_);
    counts_.read(counts);
    return stats_of(counts, neurons_);
  }

 private:
  On& on_;
  int neurons_;
  int batch_size_;
  std::size_t batches_;
  place_words<On> places_;
  place_words<On> unions_;
  place_words<On> counts_;
};

}  // namespace detail

}  // namespace llmkit
