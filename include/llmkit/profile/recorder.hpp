// Fills a tree of scopes from a clock that may lag behind the calling thread.
#pragma once

#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <llmkit/core/errors.hpp>
#include <llmkit/io/file_error.hpp>
#include <llmkit/profile/proton_json.hpp>
#include <llmkit/profile/scope_tree.hpp>
#include <llmkit/profile/scope_work.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace llmkit::detail {

template <class Clock>
class recorder {
 public:
  /// One run of a scope, which lasts as long as this object.
  class [[nodiscard]] open_scope {
   public:
    open_scope(recorder& owner, std::string_view name, const scope_work& work)
        : owner_(owner), work_(work), start_(owner.begin(work)), node_(owner.tree_.child(owner.current_, name)) {
      owner.current_ = node_;
      serial_ = ++owner.opened_;
      nvtxRangePushA(owner.tree_[node_].name.c_str());
    }

    open_scope(const open_scope&) = delete;
    open_scope& operator=(const open_scope&) = delete;

    ~open_scope() {
      try {
        owner_.end(*this);
      } catch (...) {  // a destructor cannot report it, so the next call does
        if (!owner_.failure_) owner_.failure_ = std::current_exception();
      }
      nvtxRangePop();
    }

   private:
    friend recorder;

    recorder& owner_;
    scope_work work_;
    Clock::mark start_;
    std::size_t node_;
    std::uint64_t serial_ = 0;
  };

  explicit recorder(Clock source) : clock_(std::move(source)) {
    nvtxInitialize(nullptr);  // or the first scope would time it
  }

  recorder(const recorder&) = delete;  // open scopes point at it
  recorder& operator=(const recorder&) = delete;

  /// Waits for the runs that have been enqueued.
  std::string json() {
    report_failure();
    if (current_ != scope_tree::root) refuse("profiler: the scope ", quoted_name(current_), " is still open");
    if (!waiting_.empty()) clock_.wait_for(waiting_.back().stop);
    collect();
    return proton_json(tree_, clock_.describe());
  }

 private:
  struct run {
    std::size_t node;
    bool innermost;
    scope_work work;
    Clock::mark start;
    Clock::mark stop;
  };

  Clock::mark begin(const scope_work& work) {
    report_failure();
    check_work(work);
    collect();
    return clock_.now();
  }

  void end(open_scope& scope) {
    const std::size_t innermost = current_;
    if (tree_[scope.node_].depth <= tree_[innermost].depth) current_ = tree_[scope.node_].parent;
    if (scope.node_ != innermost) {
      refuse("profiler: the scope ", quoted_name(scope.node_), " ended out of turn; inner scopes must end first");
    }
    waiting_.push_back({scope.node_, scope.serial_ == opened_, scope.work_, std::move(scope.start_), clock_.now()});
  }

  /// Memory follows the runs in flight, and not all that there ever were.
  void collect() {
    while (!waiting_.empty() && clock_.has_passed(waiting_.front().stop)) {
      run done = std::move(waiting_.front());
      waiting_.pop_front();
      scope_node& node = tree_[done.node];
      node.nanoseconds += clock_.nanoseconds_between(std::move(done.start), std::move(done.stop));
      node.calls += 1;
      node.innermost_calls += done.innermost ? 1 : 0;
      add_work(node.work, done.work);
    }
  }

  /// Once: only the run that failed is lost, and the others can still be saved.
  void report_failure() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  std::string quoted_name(std::size_t node) { return text_of("\"", excerpt_of(tree_[node].name), "\""); }

  Clock clock_;
  scope_tree tree_;
  std::size_t current_ = scope_tree::root;
  std::uint64_t opened_ = 0;
  std::deque<run> waiting_;
  std::exception_ptr failure_;
};

}  // namespace llmkit::detail
