// llama.cpp's sampler chain, fed from an array of logits in place of a model.
#pragma once

#include <llama.h>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

namespace bench {

class llama_chain {
 public:
  /// Takes ownership of `stages`, and adds the draw after them.
  llama_chain(std::initializer_list<llama_sampler*> stages)
      : chain_(llama_sampler_chain_init({.no_perf = true}), llama_sampler_free) {
    for (llama_sampler* stage : stages) llama_sampler_chain_add(chain_.get(), stage);
    llama_sampler_chain_add(chain_.get(), llama_sampler_init_dist(42));
  }

  /// The steps of `llama_sampler_sample`, which cannot be called without a model. It too reuses its candidate array.
  int operator()(std::span<const float> logits) {
    candidates_.resize(logits.size());
    for (std::size_t id = 0; id < logits.size(); ++id) {
      candidates_[id] = {.id = static_cast<llama_token>(id), .logit = logits[id], .p = 0};
    }
    llama_token_data_array left{.data = candidates_.data(), .size = logits.size(), .selected = -1, .sorted = false};
    llama_sampler_apply(chain_.get(), &left);
    const llama_token token = left.data[left.selected].id;
    llama_sampler_accept(chain_.get(), token);
    kept_ = left.size;
    return token;
  }

  /// The ids that the last call drew from.
  [[nodiscard]] std::vector<int> kept_ids() const {
    std::vector<int> ids;
    for (const llama_token_data& candidate : std::span(candidates_).first(kept_)) ids.push_back(candidate.id);
    return ids;
  }

 private:
  std::unique_ptr<llama_sampler, decltype(&llama_sampler_free)> chain_;
  std::vector<llama_token_data> candidates_;
  std::size_t kept_ = 0;
};

}  // namespace bench
