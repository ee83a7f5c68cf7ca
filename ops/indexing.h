// Operators that follow index tensors: Gather and Scatter.
#pragma once

#include "ops/definition.h"
#include "ops/element_functions.h"

namespace ingot {

// Inputs: data, then one i32 or i64 index tensor for each of the axes from `axis` on. The indices
// broadcast together, and their shape replaces those axes, as in NumPy's data[:, i, j].
// A negative index counts from the end, and one outside its axis is an error.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  int axis;

  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

// Inputs: data; updates, in the shape that Gather would give; then the indices, as for Gather.
struct Scatter {
  static constexpr std::string_view kName = "Scatter";
  enum class Combine : uint8_t { replace, add, multiply, min, max };
  int axis;
  Combine combine = Combine::replace;

  Function function() const;  // of the update and the old element
  std::string attributes() const;
  TensorType infer(const Values& inputs, Facts& facts) const;
  void evaluate(Tensors inputs, const Tensor& result, Bindings bindings) const;
};

[[noreturn]] void fail_on_index(int64_t index, int64_t size);

inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail_on_index(index, size);
  return index < 0 ? index + size : index;
}

}  // namespace ingot
