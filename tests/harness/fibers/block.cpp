#include "fibers/block.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "fibers/fiber.hpp"
#include "support/text.hpp"

namespace llmkit_test {
namespace {

constexpr int warp_size = 32;

using words = std::span<const std::uint32_t>;

/// A call that a whole warp or a whole block makes together.
struct collective {
  std::string_view name;
  bool of_block;
  /// What member `own` gets from the words that all brought. Without it, all get `combine(all)`.
  std::uint32_t (*pick)(words all, int own, int distance) = nullptr;
  std::uint32_t (*combine)(words all) = nullptr;
};

struct thread {
  fiber stack;
  const collective* waits_in = nullptr;
  bool has_arrived = false;  ///< At the cluster's barrier.
  int distance = 0;
  std::uint32_t word = 0;  ///< What it brings to the call, and then what it gets.
};

constexpr collective cluster_barrier{.name = "the cluster's barrier", .of_block = false};

/// Threads and warps are numbered across its blocks.
class cluster {
 public:
  cluster(int blocks, int block_size, dice& order, std::function<void()> body, std::function<void(int block)> on_exit)
      : size_(blocks * block_size),
        block_size_(block_size),
        order_(order),
        body_(std::move(body)),
        on_exit_(std::move(on_exit)),
        ready_(size_ / warp_size),
        waiting_in_warp_(size_ / warp_size),
        waiting_in_block_(blocks),
        exited_in_block_(blocks) {
    while (std::ssize(threads) < size_) threads.emplace_back();
    for (int index = 0; index < size_; ++index) {
      threads[index].stack.restart([] { running->body_(); });
      threads[index].has_arrived = false;
      make_ready(index);
    }
  }

  cluster(const cluster&) = delete;
  ~cluster() { running = nullptr; }

  // A warp keeps its turn until it blocks, or for a random time. Only long turns let it get far ahead of the others,
  // and a block gets far ahead only if the choice of a warp favours it.
  void run() {
    running = this;
    const int mean_turn = order_.one_of({4, 100, INT32_MAX, INT32_MAX});
    const bool favours_newest = size_ > block_size_ && order_.chance(0.5);
    while (!ready_warps_.empty()) {
      const auto count = static_cast<int>(ready_warps_.size());
      const int choices = favours_newest ? std::min(count, block_size_ / warp_size) : count;
      const int warp = ready_warps_[count - choices + order_.below(choices)];
      const int barriers = barriers_passed_;
      for (int turn = order_.below(mean_turn); turn >= 0 && !ready_[warp].empty() && barriers == barriers_passed_;
           --turn) {
        run_a_lane_of(warp);
      }
    }
    for (int index = 0; index < size_; ++index) {
      if (threads[index].stack.is_done()) continue;
      throw sync_error(text("deadlock: thread ", index, " waits in ", threads[index].waits_in->name));
    }
  }

  [[nodiscard]] int current() const { return current_; }
  [[nodiscard]] int block_size() const { return block_size_; }

  /// The barrier opens once every thread has arrived. Unlike a GPU, it counts a thread that exits first as missing.
  void arrive() {
    if (std::exchange(threads[current_].has_arrived, true)) wait(&cluster_barrier);  // to arrive twice is a deadlock
    if (++arrivals_ < size_) return;
    arrivals_ = 0;
    ++barriers_passed_;
    const int blocks = size_ / block_size_;
    const int first = order_.below(blocks) * block_size_;
    for (int i = 0; i < size_; ++i) {
      const int index = (first + i) % size_;
      threads[index].has_arrived = false;
      if (threads[index].waits_in == &cluster_barrier) make_ready(index);
    }
  }

  void wait_for_all() const { wait(threads[current_].has_arrived ? &cluster_barrier : nullptr); }

  /// Suspends the current thread until the others have made the same call; with no call, until its next turn.
  std::uint32_t wait(const collective* call, std::uint32_t word = 0, int distance = 0) const {
    thread& self = threads[current_];
    self.waits_in = call;
    self.word = word;
    self.distance = distance;
    self.stack.suspend();
    return self.word;
  }

  static inline cluster* running = nullptr;
  static inline std::ptrdiff_t bytes_each = 0;  ///< From one block's memory to the next.

 private:
  static inline std::deque<thread> threads;  // kept between blocks, because new stacks are slow to make

  void make_ready(int index) {
    threads[index].waits_in = nullptr;
    if (ready_[index / warp_size].empty()) ready_warps_.push_back(index / warp_size);
    ready_[index / warp_size].push_back(index);
  }

  void run_a_lane_of(int warp) {
    std::vector<int>& lanes = ready_[warp];
    std::swap(lanes[order_.below(std::ssize(lanes))], lanes.back());
    current_ = lanes.back();
    lanes.pop_back();
    if (lanes.empty()) std::erase(ready_warps_, warp);

    thread& self = threads[current_];
    self.stack.resume();
    const int block = current_ / block_size_;
    if (self.stack.is_done()) {
      if (++exited_in_block_[block] == block_size_) on_exit_(block);
    } else if (self.waits_in == nullptr) {
      make_ready(current_);
    } else if (self.waits_in->of_block && ++waiting_in_block_[block] == block_size_) {
      waiting_in_block_[block] = 0;
      ++barriers_passed_;
      complete(block * block_size_, block_size_);
    } else if (!self.waits_in->of_block && self.waits_in != &cluster_barrier && ++waiting_in_warp_[warp] == warp_size) {
      waiting_in_warp_[warp] = 0;
      complete(warp * warp_size, warp_size);
    }
  }

  /// Carries out the call in which these threads all wait.
  void complete(int first, int count) {
    const collective& call = *threads[first].waits_in;
    brought_.clear();
    for (int index = first; index < first + count; ++index) {
      const thread& each = threads[index];
      if (each.waits_in != &call) {
        throw sync_error(text("mismatch: thread ", first, " is in ", call.name, ", and thread ", index, " in ",
                              each.waits_in->name));
      }
      brought_.push_back(each.word);
    }
    const std::uint32_t for_all = call.combine == nullptr ? 0 : call.combine(brought_);
    for (int own = 0; own < count; ++own) {
      threads[first + own].word =
          call.pick == nullptr ? for_all : call.pick(brought_, own, threads[first + own].distance);
      make_ready(first + own);
    }
  }

  int size_;
  int block_size_;
  dice& order_;
  std::function<void()> body_;
  std::function<void(int block)> on_exit_;
  std::vector<std::vector<int>> ready_;  // the threads of each warp that can run
  std::vector<int> ready_warps_;
  std::vector<int> waiting_in_warp_;
  std::vector<int> waiting_in_block_;
  std::vector<int> exited_in_block_;
  std::vector<std::uint32_t> brought_;
  int arrivals_ = 0;
  int barriers_passed_ = 0;
  int current_ = 0;
};

std::uint32_t largest(words all) { return std::ranges::max(all); }
std::uint32_t total(words all) { return std::accumulate(all.begin(), all.end(), std::uint32_t{0}); }

}  // namespace

void run_block(int threads, dice& order, const std::function<void()>& body) {
  cluster(1, threads, order, body, [](int /*block*/) {}).run();
}

void run_cluster(int blocks, int threads, std::span<std::byte> memory, dice& order,
                 const std::function<void(std::span<std::byte>)>& scramble,
                 const std::function<void(std::byte*)>& body) {
  cluster::bytes_each = std::ssize(memory) / blocks;
  const auto share_of = [&](std::ptrdiff_t block) {
    return memory.subspan(block * cluster::bytes_each, cluster::bytes_each);
  };
  const auto scramble_block = [&](int block) { scramble(share_of(block)); };
  for (int block = 0; block < blocks; ++block) scramble_block(block);
  const auto on_own_memory = [&] { body(share_of(fiber_primitives::block_in_cluster()).data()); };
  cluster(blocks, threads, order, on_own_memory, scramble_block).run();
}

std::uint32_t fiber_primitives::index() { return cluster::running->current() % count(); }

std::uint32_t fiber_primitives::count() { return cluster::running->block_size(); }

std::uint32_t fiber_primitives::block_in_cluster() { return cluster::running->current() / count(); }

const void* fiber_primitives::in_block(const void* own, std::uint32_t rank) {
  return static_cast<const std::byte*>(own) + (std::ptrdiff_t{rank} - block_in_cluster()) * cluster::bytes_each;
}

void fiber_primitives::arrive_in_cluster() { cluster::running->arrive(); }

void fiber_primitives::wait_in_cluster() { cluster::running->wait_for_all(); }

void fiber_primitives::sync_cluster() {
  arrive_in_cluster();
  wait_in_cluster();
}

void fiber_primitives::sync_block() {
  static constexpr collective call{.name = "sync_block", .of_block = true};
  cluster::running->wait(&call);
}

bool fiber_primitives::any_in_block(bool flag) {
  static constexpr collective call{.name = "any_in_block", .of_block = true, .combine = largest};
  return cluster::running->wait(&call, flag ? 1 : 0) != 0;
}

void fiber_primitives::sync_warp() {
  static constexpr collective call{.name = "sync_warp", .of_block = false};
  cluster::running->wait(&call);
}

std::uint32_t fiber_primitives::ballot(bool flag) {
  static constexpr collective call{.name = "ballot", .of_block = false, .combine = total};
  return cluster::running->wait(&call, flag ? 1u << index() % warp_size : 0);
}

std::uint32_t fiber_primitives::shuffle(std::uint32_t word, int lane) {
  static constexpr collective call{
      .name = "shuffle", .of_block = false, .pick = [](words all, int /*own*/, int from) { return all[from]; }};
  return cluster::running->wait(&call, word, lane);
}

std::uint32_t fiber_primitives::shuffle_xor(std::uint32_t word, int distance) {
  static constexpr collective call{
      .name = "shuffle_xor", .of_block = false, .pick = [](words all, int own, int by) { return all[own ^ by]; }};
  return cluster::running->wait(&call, word, distance);
}

std::uint32_t fiber_primitives::shuffle_up(std::uint32_t word, int distance) {
  static constexpr collective call{.name = "shuffle_up", .of_block = false, .pick = [](words all, int own, int by) {
                                     return all[own >= by ? own - by : own];
                                   }};
  return cluster::running->wait(&call, word, distance);
}

std::uint32_t fiber_primitives::warp_max(std::uint32_t word) {
  static constexpr collective call{.name = "warp_max", .of_block = false, .combine = largest};
  return cluster::running->wait(&call, word);
}

std::uint32_t fiber_primitives::warp_sum(std::uint32_t word) {
  static constexpr collective call{.name = "warp_sum", .of_block = false, .combine = total};
  return cluster::running->wait(&call, word);
}

std::uint32_t fiber_primitives::fetch_add(std::uint32_t& counter, std::uint32_t amount) {
  cluster::running->wait(nullptr);  // so that the atomics of different threads interleave
  counter += amount;
  return counter - amount;
}

std::uint32_t fiber_primitives::fetch_max(std::uint32_t& word, std::uint32_t value) {
  cluster::running->wait(nullptr);
  const std::uint32_t before = word;
  if (value > before) word = value;
  return before;
}

std::uint32_t fiber_primitives::set_bits(std::uint32_t& word, std::uint32_t bits) {
  cluster::running->wait(nullptr);
  const std::uint32_t before = word;
  word |= bits;
  return before;
}

std::uint32_t fiber_primitives::fetch_add_across_blocks(std::uint32_t& counter, std::uint32_t amount) {
  return fetch_add(counter, amount);
}

}  // namespace llmkit_test
