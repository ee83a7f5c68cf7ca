// What operators' definitions share.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/graph.h"

namespace ingot {

using Tensors = std::span<const Tensor>;

// NumPy's broadcasting of two shapes.
Shape broadcast_shapes(const Shape& a, const Shape& b, Facts& facts);
Shape to_shape(std::span<const int64_t> sizes);

void require_inputs(const Values& inputs, size_t count);
void require_axis(Value value, int axis);
void require_float(Value value);
void require_same_type(Value a, Value b);
void require_shape(Value value, const Shape& shape, std::string_view role, Facts& facts);

// A tensor seen as [outer, length, inner] round one axis.
struct AxisSplit {
  int64_t outer, length, inner;
  AxisSplit(std::span<const int64_t> shape, int axis);
  int64_t lines() const { return outer * inner; }
  int64_t at(int64_t line, int64_t index) const {
    return (line / inner * length + index) * inner + line % inner;
  }
};

// Calls `work` with a zero of the wide type that holds `type`: double, int64_t or uint64_t.
template <class Work>
void with_wide_type(DType type, const Work& work) {
  if (is_float(type)) return work(double{});
  if (type == DType::u64) return work(uint64_t{});
  work(int64_t{});
}

}  // namespace ingot
