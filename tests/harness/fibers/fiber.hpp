// A stack of its own for a function, so that it can be left in the middle and taken up again.
#pragma once

#include <cstddef>
#include <memory>

namespace llmkit_test {

/// Switches cost a few nanoseconds: `setcontext`, which makes a system call, enters each stack only once.
class fiber {
 public:
  using task = void (*)();

  fiber();
  fiber(const fiber&) = delete;

  /// The next `resume` starts `work`. What ran before is abandoned where it stands, with no destructor called.
  void restart(task work);

  /// Runs the fiber until it suspends or its task returns.
  void resume();

  /// Returns to whoever called `resume`. Only the running fiber may call it.
  void suspend();

  [[nodiscard]] bool is_done() const { return work_ == nullptr; }

 private:
  using jump_buffer = void* [5];

  static constexpr std::size_t stack_bytes = 64 << 10;

  static void enter();

  std::unique_ptr<std::byte[]> stack_;
  jump_buffer start_{};
  jump_buffer suspended_{};
  jump_buffer caller_{};
  jump_buffer* next_ = &start_;
  task work_ = nullptr;
};

}  // namespace llmkit_test
