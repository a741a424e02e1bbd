#include "backend/stored_matrix.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>

namespace llmkit_test {
namespace {

constexpr float outside_rows = 0x1p15f;  // exact in every type

template <class Visit>
auto with_type(dtype type, Visit visit) {
  if (type == dtype::f16) return visit(__half{});
  if (type == dtype::bf16) return visit(__nv_bfloat16{});
  return visit(float{});
}

}  // namespace

float round_to(dtype type, float value) {
  return with_type(type, [&]<class T>(T /*type*/) { return static_cast<float>(static_cast<T>(value)); });
}

stored_matrix::stored_matrix(arena& memory, const matrix& rows, layout shape) : memory_(&memory), shape_(shape) {
  const std::int64_t width = std::ssize(rows.at(0));
  const std::int64_t stride = width + shape.gap;
  view_ = with_type(shape.type, [&]<class T>(T /*type*/) -> any_matrix {
    std::vector<T> image(shape.offset + std::ssize(rows) * stride - shape.gap, static_cast<T>(outside_rows));
    for (std::int64_t r = 0; r < std::ssize(rows); ++r) {
      if (std::ssize(rows[r]) != width) throw std::invalid_argument("the rows of a matrix differ in width");
      std::ranges::transform(rows[r], &image[shape.offset + r * stride], [](float x) { return static_cast<T>(x); });
    }
    return lk::rows(memory.copy_of(image).subspan(shape.offset), std::ssize(rows), width, stride);
  });
}

matrix stored_matrix::read() const {
  const auto read_view = [&](const auto& view) {
    const std::size_t size = shape_.offset + view.extent(0) * view.stride(0) - shape_.gap;
    const auto image = memory_->read(std::span(view.data_handle() - shape_.offset, size));
    auto next = image.begin();
    matrix rows(view.extent(0), std::vector<float>(view.extent(1)));
    for (auto& row : rows) {
      for (int skipped = &row == rows.data() ? shape_.offset : shape_.gap; skipped > 0; --skipped) {
        if (static_cast<float>(*next++) != outside_rows) throw std::runtime_error("a write fell outside the rows");
      }
      for (float& score : row) score = static_cast<float>(*next++);
    }
    return rows;
  };
  return std::visit(read_view, view_);
}

}  // namespace llmkit_test
