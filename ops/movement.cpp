// Shape rules and reference evaluations of View and Concat.
#include "ops/movement.h"

#include <algorithm>
#include <cstring>

#include "runtime/error.h"

namespace ingot {

TensorType ViewOp::infer(const Values& inputs, Facts&) const {
  require_inputs(inputs, 1);
  return {inputs[0]->type, view.shape()};
}

void ViewOp::evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const {
  if (result.count() == 0) return;
  // Weights pass through here, so consecutive elements are copied together.
  View runs{view.offset, {view.flattened()}};
  const size_t size = size_of(result.type);
  size_t run_bytes = size;
  if (Axis& factors = runs.axes[0]; !factors.empty() && factors.back().stride == 1) {
    run_bytes *= factors.back().extent.evaluate(bindings);
    factors.pop_back();
  }
  runs.for_each_position(bindings, [&](int64_t run, int64_t position) {
    std::memcpy(result.data + run * run_bytes, inputs[0].data + position * size, run_bytes);
  });
}

bool is_reshape(Value node) {
  const auto* op = node->as<ViewOp>();
  return op != nullptr && op->view.offset == 0 && op->view.is_contiguous() &&
         node->count() == node->inputs[0]->count();
}

Value without_reshape(Value node) {
  while (is_reshape(node)) node = node->inputs[0];
  return node;
}

std::string Concat::attributes() const { return std::format("axis={}", axis); }

TensorType Concat::infer(const Values& inputs, Facts& facts) const {
  if (inputs.empty()) fail("there is nothing to concatenate");
  Shape shape = inputs[0]->shape;
  Dim total;
  for (const Value input : inputs) {
    require_same_type(inputs[0], input);
    require_axis(inputs[0], axis);
    require_axis(input, axis);
    shape[axis] = input->shape[axis];
    require_shape(input, shape, "a part", facts);
    total = total + shape[axis];
  }
  shape[axis] = total;
  return {inputs[0]->type, shape};
}

void Concat::evaluate(Tensors inputs, const Tensor& result, Bindings) const {
  if (result.count() == 0) return;
  const AxisSplit split(result.shape, axis);
  std::byte* next = result.data;
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (const Tensor& input : inputs) {
      const size_t size = input.shape[axis] * split.inner * size_of(result.type);
      next = std::copy_n(input.data + outer * size, size, next);
    }
  }
}

}  // namespace ingot
