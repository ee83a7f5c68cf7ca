// MatMul, with all that can be fused into it.
#pragma once

#include "ops/definition.h"
#include "ops/element_functions.h"

namespace ingot {

// Inputs: A [..., M, K]; B [..., K, N]; then bias [N] and residual (the result's shape), if
// present. Leading axes broadcast. A B of rank 2 that is static is a weight matrix.
//
//   y = scale * A B + bias
//   y = gated ? activation(y[..., :N/2]) * y[..., N/2:] : activation(y)
//   result = y + residual
struct MatMul {
  static constexpr std::string_view kName = "MatMul";
  float scale = 1;
  bool has_bias = false;
  Activation activation = Activation::none;
  bool gated = false;
  bool has_residual = false;

  static constexpr size_t kBiasInput = 2;
  size_t residual_input() const { return has_bias ? 3 : 2; }

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

// Whether the node is a MatMul of rows by a weight matrix, with a static bias if any.
bool is_linear_layer(Value node);

}  // namespace ingot
