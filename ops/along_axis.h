// Operators that work along one axis: Reduce, Scan and Softmax.
#pragma once

#include "ops/definition.h"

namespace ingot {

enum class Reduction : uint8_t { sum, mean, product, min, max, arg_min, arg_max };

// Keeps the axis, with size 1. The arg reductions give the first such index, as i64.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  Reduction reduction;
  int axis;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

// A running sum.
struct Scan {
  static constexpr std::string_view kName = "Scan";
  int axis;
  bool exclusive = false;
  bool reverse = false;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  int axis;
  bool logarithm = false;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
