#include "backend/guarded_backend.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace llmkit_test {
namespace {

constexpr std::size_t guard_bytes = 256;
constexpr std::size_t least_slab_bytes = 16 << 20;

/// As scores of any type these are huge, and so win a row that reads them by mistake.
constexpr std::byte guard{0x7a};

std::size_t aligned(std::size_t offset) { return (offset + 15) / 16 * 16; }

}  // namespace

std::size_t guarded_backend::slab::used() const {
  return (buffers.empty() ? 0 : aligned(buffers.back().end)) + guard_bytes;
}

guarded_backend::guarded_backend(std::unique_ptr<backend> inner, bool lends_scratch)
    : inner_(std::move(inner)), lends_scratch_(lends_scratch) {}

std::shared_ptr<void> guarded_backend::allocate(std::size_t bytes) {
  const std::size_t needed = aligned(bytes) + guard_bytes;
  auto home = std::ranges::find_if(slabs_, [&](const slab& each) { return each.used() + needed <= each.bytes; });
  if (home == slabs_.end()) {
    const std::size_t size = std::max(least_slab_bytes, guard_bytes + needed);
    home = slabs_.insert(home, {inner_->allocate(size), size});
    fill(*home, size);
  }
  const std::size_t begin = home->used();
  home->buffers.push_back({begin, begin + bytes});
  return {home->memory, static_cast<std::byte*>(home->memory.get()) + begin};
}

std::string guarded_backend::release_all() {
  std::string fault;
  for (slab& each : slabs_) {
    if (each.buffers.empty()) continue;
    if (fault.empty()) fault = fault_in(each);
    fill(each, each.used());
    each.buffers.clear();
  }
  return fault;
}

bool guarded_backend::try_run(const any_chain& chain, const any_input& input, const any_call& call) {
  if (lends_scratch_) inner_->take_scratch(*this, chain, input, call);
  return inner_->try_run(chain, input, call);
}

void guarded_backend::fill(const slab& with_guards, std::size_t bytes) {
  copy(with_guards.memory.get(), std::vector(bytes, guard).data(), bytes);
}

std::string guarded_backend::fault_in(const slab& used) {
  std::vector<std::byte> image(used.used());
  copy(image.data(), used.memory.get(), image.size());
  for (const auto [begin, end] : used.buffers) {
    for (std::size_t away = 1; away <= guard_bytes; ++away) {
      if (image[end + away - 1] != guard) return text("byte ", away, " after a buffer of ", end - begin, " changed");
      if (image[begin - away] != guard) return text("byte ", away, " before a buffer of ", end - begin, " changed");
    }
  }
  return "";
}

}  // namespace llmkit_test
