// Operators that map elements to elements: Elementwise and Gelu.
#pragma once

#include "ops/definition.h"
#include "ops/element_functions.h"

namespace ingot {

std::string_view name_of(Function function);
std::string_view name_of(Activation activation);

// Operands broadcast as in NumPy. They have one type, but for the boolean condition of `where`.
// The functions from sqrt to round, and power, take only floating-point operands.
// A cast of a float to an integer truncates, and to a boolean tests for non-zero.
struct Elementwise {
  static constexpr std::string_view kName = "Elementwise";
  Function function;
  DType cast_to = DType::f32;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

// Gelu and its relatives.
struct Gelu {
  static constexpr std::string_view kName = "Gelu";
  Activation activation = Activation::gelu_erf;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
