// Checks that operators share.
#include "ops/definition.h"

#include "runtime/error.h"

namespace ingot {

Shape broadcast_shapes(const Shape& a, const Shape& b, Facts& facts) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& size = result[result.size() - shorter.size() + i];
    const Dim& other = shorter[i];
    if (size == other || other == 1) continue;
    if (size == 1) {
      size = other;
      continue;
    }
    // Only a constant 1 broadcasts, so a size that is 1 in the example is tied to it.
    if (facts.example(size) != facts.example(other)) {
      if (facts.example(size) == 1) facts.pin(size);
      if (facts.example(other) == 1) facts.pin(other);
    }
    if (!facts.require_equal(size, other)) {
      fail("shapes {} and {} do not broadcast", facts.describe(a), facts.describe(b));
    }
  }
  return result;
}

Shape to_shape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

void require_inputs(const Values& inputs, size_t count) {
  if (inputs.size() != count) fail("expected {} inputs, found {}", count, inputs.size());
}

void require_axis(Value value, int axis) {
  if (axis < 0 || axis >= value->rank()) {
    fail("axis {} is outside a tensor of rank {}", axis, value->rank());
  }
}

void require_float(Value value) {
  if (!is_float(value->type)) fail("expected floating point, found {}", name_of(value->type));
}

void require_same_type(Value a, Value b) {
  if (a->type != b->type) fail("types differ: {} and {}", name_of(a->type), name_of(b->type));
}

void require_shape(Value value, const Shape& shape, std::string_view role, Facts& facts) {
  bool same = value->shape.size() == shape.size();
  for (size_t i = 0; same && i < shape.size(); ++i) {
    same = facts.require_equal(value->shape[i], shape[i]);
  }
  if (!same) {
    fail("expected {} of shape {}, found {}", role, facts.describe(shape),
         facts.describe(value->shape));
  }
}

AxisSplit::AxisSplit(std::span<const int64_t> shape, int axis)
    : outer(element_count(shape.first(axis))),
      length(shape[axis]),
      inner(element_count(shape.subspan(axis + 1))) {}

}  // namespace ingot
