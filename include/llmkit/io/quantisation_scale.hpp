// Finds the tensor that holds the scale of a quantised one.
#pragma once

#include <algorithm>
#include <llmkit/io/data_type.hpp>
#include <llmkit/io/tensor.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace llmkit::detail {

/// The end of a quantised tensor's name, and what its scale has in place of that.
struct scale_naming {
  std::string_view values;
  std::string_view scale;
};

inline constexpr scale_naming scale_namings[] = {
    {"", "_scale_inv"},      // FP8 in blocks
    {"", "_scale"},          // FP8 and NVFP4
    {"_packed", "_scale"},   // compressed-tensors
    {"_blocks", "_scales"},  // MXFP4
    {"qweight", "scales"},   // GPTQ and AWQ
    {"weight", "scales"},    // MLX
    {"weight", "scale"},     // DeepSeek's own FP8
    {"weight", "SCB"},       // bitsandbytes, 8 bits
    {"", ".absmax"},         // bitsandbytes, 4 bits
};

/// The scale's name among the sorted `names`, or no text. Wide floats have none: a model that was dequantised may still
/// carry its old scales.
inline std::string scale_of(const tensor_info& tensor, const std::vector<std::string>& names) {
  using enum data_type;
  if (tensor.type == float16 || tensor.type == bfloat16 || tensor.type == float32 || tensor.type == float64) return {};
  for (const auto& [values, scale] : scale_namings) {
    if (!tensor.name.ends_with(values)) continue;
    std::string name = tensor.name.substr(0, tensor.name.size() - values.size()).append(scale);
    if (std::ranges::binary_search(names, name)) return name;
  }
  return {};
}

}  // namespace llmkit::detail
