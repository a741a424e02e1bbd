// Cases that give the text of a model's file in place of a chain.
#pragma once

#include <cstdint>
#include <llmkit/io/model_sampler.hpp>
#include <optional>

#include "cases/translate.hpp"

namespace llmkit_test::cases {

/// The case's `generation_config`, if it has one, with its `history` and `prompt_length`.
std::optional<lk::model_sampler> model_sampler_from(backend& on, const json& question, arena& memory);

/// Case: `logits`, `config`; optionally `dtype`, `bias`. Answer: as `answer_route`.
json answer_model_route(backend& on, const json& question);

// What they share with the cases that spell their chain out.
lk::history history_from(const json& question, arena& memory);
json routes_of(backend& on, const json& question, const lk::dynamic_chain& router, std::int64_t k);

}  // namespace llmkit_test::cases
