// Calls the operations of a `decode_call`. One source file for each place includes this.
#pragma once

#include <llmkit/decode/advance.hpp>
#include <llmkit/decode/fill_counts.hpp>
#include <llmkit/decode/pad_mask.hpp>
#include <variant>

#include "backend/decode_calls.hpp"

namespace llmkit_test {

template <class On>
void run_decode_call(On& on, const decode_call& call) {
  if (const auto* step = std::get_if<advance_call>(&call)) {
    std::visit([&](const auto& drawn) { lk::advance(on, drawn, step->state); }, step->drawn);
  } else if (const auto* pads = std::get_if<pad_mask_call>(&call)) {
    std::visit([&](const auto& lengths) { lk::pad_mask(on, lengths, pads->step, pads->mask); }, pads->lengths);
  } else if (const auto* fill = std::get_if<fill_counts_call>(&call)) {
    lk::fill_counts(on, fill->seen, fill->slot, fill->prompt, fill->generated);
  }
}

}  // namespace llmkit_test
