// Cases that give a model's folder, or the text of one of its files, in place of a chain.
#pragma once

#include <cstdint>
#include <llmkit/io/model_sampler.hpp>
#include <optional>

#include "cases/translate.hpp"

namespace llmkit_test::cases {

/// The case's `generation_config`, if it has one, with its `history` and `prompt_length`.
std::optional<lk::model_sampler> model_sampler_from(backend& on, const json& question, arena& memory);

/// Case: `logits`, `config`; optionally `dtype`, `bias`, `factors`. Answer: as `answer_route`.
json answer_model_route(backend& on, const json& question);

/// Case: `logits`, `folder`, `layer`, `token_ids`; optionally `images`. Answer: as `answer_route`, and what the
/// folder's config says.
json answer_layer_route(backend& on, const json& question);

// What they share with the cases that spell their chain out.
lk::history history_from(const json& question, arena& memory);
json routes_of(backend& on, const json& question, const lk::dynamic_chain& router, std::int64_t k);

}  // namespace llmkit_test::cases
