#include "fibers/block.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <span>
#include <string_view>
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
  int distance = 0;
  std::uint32_t word = 0;  ///< What it brings to the call, and then what it gets.
};

class block {
 public:
  block(int size, dice& order, const std::function<void()>& body)
      : size_(size), order_(order), body_(body), ready_(size / warp_size), waiting_in_warp_(size / warp_size) {
    while (std::ssize(threads) < size) threads.emplace_back();
    for (int index = 0; index < size; ++index) {
      threads[index].stack.restart([] { running->body_(); });
      make_ready(index);
    }
  }

  block(const block&) = delete;
  ~block() { running = nullptr; }

  // A warp keeps its turn until it blocks, or for a random time. Only long turns let it get far ahead of the others.
  void run() {
    running = this;
    const int mean_turn = order_.one_of({4, 100, INT32_MAX, INT32_MAX});
    while (!ready_warps_.empty()) {
      const int warp = ready_warps_[order_.below(std::ssize(ready_warps_))];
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
  [[nodiscard]] int size() const { return size_; }

  /// Suspends the current thread until the others have made the same call; with no call, until its next turn.
  std::uint32_t wait(const collective* call, std::uint32_t word = 0, int distance = 0) const {
    thread& self = threads[current_];
    self.waits_in = call;
    self.word = word;
    self.distance = distance;
    self.stack.suspend();
    return self.word;
  }

  static inline block* running = nullptr;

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
    if (self.stack.is_done()) return;
    if (self.waits_in == nullptr) {
      make_ready(current_);
    } else if (self.waits_in->of_block && ++waiting_in_block_ == size_) {
      waiting_in_block_ = 0;
      ++barriers_passed_;
      complete(0, size_);
    } else if (!self.waits_in->of_block && ++waiting_in_warp_[warp] == warp_size) {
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
  dice& order_;
  const std::function<void()>& body_;
  std::vector<std::vector<int>> ready_;  // the threads of each warp that can run
  std::vector<int> ready_warps_;
  std::vector<int> waiting_in_warp_;
  std::vector<std::uint32_t> brought_;
  int waiting_in_block_ = 0;
  int barriers_passed_ = 0;
  int current_ = 0;
};

std::uint32_t largest(words all) { return std::ranges::max(all); }
std::uint32_t total(words all) { return std::accumulate(all.begin(), all.end(), std::uint32_t{0}); }

}  // namespace

void run_block(int threads, dice& order, const std::function<void()>& body) { block(threads, order, body).run(); }

std::uint32_t fiber_primitives::index() { return block::running->current(); }

std::uint32_t fiber_primitives::count() { return block::running->size(); }

void fiber_primitives::sync_block() {
  static constexpr collective call{.name = "sync_block", .of_block = true};
  block::running->wait(&call);
}

bool fiber_primitives::any_in_block(bool flag) {
  static constexpr collective call{.name = "any_in_block", .of_block = true, .combine = largest};
  return block::running->wait(&call, flag ? 1 : 0) != 0;
}

void fiber_primitives::sync_warp() {
  static constexpr collective call{.name = "sync_warp", .of_block = false};
  block::running->wait(&call);
}

std::uint32_t fiber_primitives::ballot(bool flag) {
  static constexpr collective call{.name = "ballot", .of_block = false, .combine = total};
  return block::running->wait(&call, flag ? 1u << index() % warp_size : 0);
}

std::uint32_t fiber_primitives::shuffle(std::uint32_t word, int lane) {
  static constexpr collective call{
      .name = "shuffle", .of_block = false, .pick = [](words all, int /*own*/, int from) { return all[from]; }};
  return block::running->wait(&call, word, lane);
}

std::uint32_t fiber_primitives::shuffle_xor(std::uint32_t word, int distance) {
  static constexpr collective call{
      .name = "shuffle_xor", .of_block = false, .pick = [](words all, int own, int by) { return all[own ^ by]; }};
  return block::running->wait(&call, word, distance);
}

std::uint32_t fiber_primitives::shuffle_up(std::uint32_t word, int distance) {
  static constexpr collective call{.name = "shuffle_up", .of_block = false, .pick = [](words all, int own, int by) {
                                     return all[own >= by ? own - by : own];
                                   }};
  return block::running->wait(&call, word, distance);
}

std::uint32_t fiber_primitives::warp_max(std::uint32_t word) {
  static constexpr collective call{.name = "warp_max", .of_block = false, .combine = largest};
  return block::running->wait(&call, word);
}

std::uint32_t fiber_primitives::warp_sum(std::uint32_t word) {
  static constexpr collective call{.name = "warp_sum", .of_block = false, .combine = total};
  return block::running->wait(&call, word);
}

std::uint32_t fiber_primitives::fetch_add(std::uint32_t& counter, std::uint32_t amount) {
  block::running->wait(nullptr);  // so that the atomics of different threads interleave
  counter += amount;
  return counter - amount;
}

std::uint32_t fiber_primitives::fetch_max(std::uint32_t& word, std::uint32_t value) {
  block::running->wait(nullptr);
  const std::uint32_t before = word;
  if (value > before) word = value;
  return before;
}

std::uint32_t fiber_primitives::set_bits(std::uint32_t& word, std::uint32_t bits) {
  block::running->wait(nullptr);
  const std::uint32_t before = word;
  word |= bits;
  return before;
}

std::uint32_t fiber_primitives::fetch_add_across_blocks(std::uint32_t& counter, std::uint32_t amount) {
  return fetch_add(counter, amount);
}

}  // namespace llmkit_test
