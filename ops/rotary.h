// Rotary positions.
#pragma once

#include "ops/definition.h"

namespace ingot {

// Inputs, all f32: x [..., H], then cos and sin [..., H], which broadcast to it. H is even.
// With x split into halves (a, b), the result is x * cos + (-b, a) * sin.
struct Rotary {
  static constexpr std::string_view kName = "Rotary";

  std::string attributes() const { return {}; }
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
