// Rotary positions.
#pragma once

#include "ops/definition.h"

namespace ingot {

// Inputs, all f32: x [..., H], then cos and sin [..., H], which broadcast to it. H is even.
// With x split into halves (a, b), the result is x * cos + (-b, a) * sin.
// If interleaved, each pair of neighbouring channels is an (a, b).
struct Rotary {
  static constexpr std::string_view kName = "Rotary";
  bool interleaved = false;

  // From a channel to the other of its pair.
  int64_t distance(int64_t width) const { return interleaved ? 1 : width / 2; }

  std::string attributes() const { return interleaved ? "interleaved" : ""; }
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
