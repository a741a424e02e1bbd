// Puts guard bytes around every buffer of another backend.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"

namespace llmkit_test {

/// Its buffers are cut from a few slabs, since a GPU's own allocator would make all streams wait for each other.
class guarded_backend final : public backend {
 public:
  /// With `lends_scratch`, each call gets a buffer of just the scratch that it asks for, if `inner` can take one.
  guarded_backend(std::unique_ptr<backend> inner, bool lends_scratch);

  /// Takes back all buffers, and describes the first guard byte that has changed, or returns "".
  std::string release_all();

  std::shared_ptr<void> allocate(std::size_t bytes) override;
  void copy(void* to, const void* from, std::size_t bytes) override { inner_->copy(to, from, bytes); }

  void call(const expert_call& operation) override { inner_->call(operation); }
  void call(const index_call& operation) override { inner_->call(operation); }
  void call(const decode_call& operation) override { inner_->call(operation); }

  [[nodiscard]] bool has_fast_math() const override { return inner_->has_fast_math(); }

 private:
  struct buffer {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  struct slab {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
    std::vector<buffer> buffers = {};

    /// With the guard after the last buffer.
    [[nodiscard]] std::size_t used() const;
  };

  bool try_run(const any_chain& chain, const any_input& input, const any_call& call) override;

  void fill(const slab& with_guards, std::size_t bytes);
  std::string fault_in(const slab& used);

  std::unique_ptr<backend> inner_;
  bool lends_scratch_;
  std::vector<slab> slabs_;
};

}  // namespace llmkit_test
