// One layer's router as a chain, with its tensors in the memory of a `cpu` or a `gpu`.
#pragma once

#include <cstdint>
#include <llmkit/core/rows.hpp>
#include <llmkit/io/kept_lists.hpp>
#include <llmkit/io/router_tensors.hpp>
#include <span>
#include <utility>

namespace llmkit {

/// Owns the tensors that its chains point at. They keep their addresses when it is moved, and copies share them.
class model_router {
 public:
  /// On a `gpu` it allocates and waits for the stream: make it before a capture, and keep it as long as the graph.
  template <class On>
  model_router(On& on, const router_config& config, const checkpoint& model, int layer)
      : model_router(on, config, read_router_tensors(config, model, layer)) {}

  template <class On>
  model_router(On& on, router_config config, const router_tensors& tensors)
      : config_(std::move(config)),
        correction_(lists_.keep(on, tensors.correction)),
        image_correction_(lists_.keep(on, tensors.image_correction)),
        factors_(lists_.keep(on, tensors.factors)),
        table_(lists_.keep(on, tensors.table)) {}

  /// Throws `usage_error` for a hash layer.
  [[nodiscard]] dynamic_chain chain() const& {
    if (!table_.empty()) detail::refuse("this layer takes its experts from a table; call chain(token_ids)");
    return config_.chain(correction_, factors_);
  }

  /// For any layer. A hash layer reads `token_ids` when it routes: one for each row, in the memory of `on`.
  template <detail::array_like TokenIds>
  [[nodiscard]] dynamic_chain chain(TokenIds&& token_ids) const& {
    if (table_.empty()) return chain();
    const auto table = rows(table_, std::ssize(table_) / config_.k, config_.k);
    return config_.chain_by_table(per_row(table, std::forward<TokenIds>(token_ids)));
  }

  /// For the gate of image tokens, where the model `has_image_experts`. Other models route them as they do text.
  [[nodiscard]] dynamic_chain image_chain() const& {
    return config_.has_image_experts ? config_.chain(image_correction_, factors_) : chain();
  }

  // A temporary would take the tensors with it.
  void chain(auto&&...) const&& = delete;
  void image_chain() const&& = delete;

 private:
  router_config config_;
  detail::kept_lists lists_;
  std::span<const float> correction_;
  std::span<const float> image_correction_;
  std::span<const float> factors_;
  std::span<const std::int32_t> table_;
};

}  // namespace llmkit
