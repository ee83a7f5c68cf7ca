// Composes a trace with the views that nodes imply.
#include "fusion/trace.h"

#include <algorithm>

#include "ops/movement.h"

namespace ingot {

Trace Trace::through_views(const Facts& facts) const {
  Trace trace = *this;
  while (const auto* op = trace.value->as<ViewOp>()) {
    auto deeper = compose(trace.view, op->view, facts);
    if (!deeper) break;
    trace = {trace.value->inputs[0], std::move(*deeper)};
  }
  return trace;
}

std::optional<Trace> Trace::operand(size_t index, const Facts& facts) const {
  const Value input = value->inputs[index];
  const auto inside = compose(view, View::broadcast(input->shape, value->shape), facts);
  if (!inside) return std::nullopt;
  return Trace{input, *inside}.through_views(facts);
}

bool Trace::runs_along(size_t own, int axis, const Facts& facts) const {
  const Shape shape = view.shape();
  if (shape[own] != value->shape[axis]) return false;
  const auto coordinate = [](const Shape& sizes, size_t along) {
    Shape strides(sizes.size(), 0);
    strides[along] = 1;
    return View::strided(sizes, strides);
  };
  return view.axes[own] == View::dense(value->shape).axes[axis] &&
         compose(view, coordinate(value->shape, axis), facts) == coordinate(shape, own);
}

StridedOperand strided_operand(Builder& builder, const Trace& trace, bool dense_columns) {
  const std::vector<Axis>& axes = trace.view.axes;
  const bool simple = std::ranges::all_of(axes, [](const Axis& axis) { return axis.size() <= 1; });
  const bool usable = simple && (!dense_columns || axes[3].empty() || axes[3][0].stride == 1);
  // Added as it is: simplifying the copy could turn it back into the trace.
  const Value value = usable ? trace.value : builder.graph().add(ViewOp{trace.view}, {trace.value});
  const View view = usable ? trace.view : View::dense(value->shape);
  const auto stride = [&](size_t axis) { return *stride_of(view.axes[axis]); };
  return {value, {view.offset, stride(0), stride(1), stride(2), dense_columns ? 1 : stride(3)}};
}

}  // namespace ingot
