// LayerNorm and RMSNorm.
#pragma once

#include "ops/definition.h"

namespace ingot {

// Normalises the last axis. Inputs: x [..., N]; then gamma [N] and beta [N], if present.
struct LayerNorm {
  static constexpr std::string_view kName = "LayerNorm";
  float epsilon = 1e-5F;
  bool centred = true;  // false for RMSNorm
  bool has_gamma = false;
  bool has_beta = false;

  static constexpr size_t kGammaInput = 1;
  size_t beta_input() const { return has_gamma ? 2 : 1; }

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
