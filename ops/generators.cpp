// Shape rules and reference evaluations of Range and Shape.
#include "ops/generators.h"

#include "runtime/error.h"

namespace ingot {

std::string Range::attributes() const {
  return std::format("{} {}", name_of(type), view.to_string());
}

TensorType Range::infer(const Values& inputs, Facts&) const {
  require_inputs(inputs, 0);
  return {type, view.shape()};
}

void Range::evaluate(Tensors, const Tensor& result, Bindings bindings) const {
  view.for_each_position(bindings,
                         [&](int64_t index, int64_t position) { result.set(index, position); });
}

std::string ShapeOp::attributes() const {
  return std::format("{} {} {}", name_of(type), to_string(shape), to_string(values));
}

TensorType ShapeOp::infer(const Values& inputs, Facts&) const {
  require_inputs(inputs, 0);
  if (element_count(shape) != std::ssize(values)) {
    fail("shape {} does not hold {} values", to_string(shape), values.size());
  }
  return {type, to_shape(shape)};
}

void ShapeOp::evaluate(Tensors, const Tensor& result, Bindings bindings) const {
  for (int64_t i = 0; const Dim& value : values) result.set(i++, value.evaluate(bindings));
}

}  // namespace ingot
