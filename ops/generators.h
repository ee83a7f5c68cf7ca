// Operators without inputs, whose integers follow from the sizes: Range and Shape.
#pragma once

#include "ops/definition.h"
#include "runtime/view.h"

namespace ingot {

// Each element is the position that the view gives it: an affine function of its coordinates.
struct Range {
  static constexpr std::string_view kName = "Range";
  View view;
  DType type = DType::i64;  // or i32

  std::string attributes() const;
  std::vector<Dim> dims() const { return view.dims(); }
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

// A small tensor of symbolic integers. It runs only if a model uses its sizes as data.
struct ShapeOp {
  static constexpr std::string_view kName = "Shape";
  std::vector<Dim> values;
  std::vector<int64_t> shape;
  DType type = DType::i64;  // or i32

  std::string attributes() const;
  std::vector<Dim> dims() const { return values; }
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
