// Operators that move elements without reading them: View and Concat.
#pragma once

#include "ops/definition.h"
#include "runtime/view.h"

namespace ingot {

// Any chain of reshaping, transposing, slicing and broadcasting.
struct ViewOp {
  static constexpr std::string_view kName = "View";
  View view;

  std::string attributes() const { return view.to_string(); }
  std::vector<Dim> dims() const { return view.dims(); }
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

// Whether the node is a View that keeps every element in its place, and so needs no copy.
bool is_reshape(Value node);
// The value that `node` is a reshaping of, or else `node`.
Value without_reshape(Value node);

struct Concat {
  static constexpr std::string_view kName = "Concat";
  int axis;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

}  // namespace ingot
