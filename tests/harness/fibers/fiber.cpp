#include "fibers/fiber.hpp"

#include <ucontext.h>

namespace llmkit_test {
namespace {

fiber* being_made = nullptr;  // `makecontext` cannot pass a pointer

// `__builtin_longjmp` may not stand in a function that calls `__builtin_setjmp`.
[[noreturn, gnu::noinline]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void switch_stacks(void** from, void** to) {
  if (__builtin_setjmp(from) == 0) jump(to);
}

}  // namespace

fiber::fiber() : stack_(new std::byte[stack_bytes]) {
  ucontext_t context{};
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack_.get(), .ss_flags = 0, .ss_size = stack_bytes};
  makecontext(&context, enter, 0);
  being_made = this;
  if (__builtin_setjmp(caller_) == 0) setcontext(&context);
}

// It never returns, so its frame stays valid for every jump to `start_`.
void fiber::enter() {
  fiber* volatile self = being_made;
  if (__builtin_setjmp(self->start_) != 0) {
    self->work_();
    self->work_ = nullptr;
  }
  jump(self->caller_);
}

void fiber::restart(task work) {
  work_ = work;
  next_ = &start_;
}

void fiber::resume() { switch_stacks(caller_, *next_); }

void fiber::suspend() {
  next_ = &suspended_;
  switch_stacks(suspended_, caller_);
}

}  // namespace llmkit_test
