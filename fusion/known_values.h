// What is known of a value's elements before any run. These add no guard and no node.
#pragma once

#include <optional>
#include <vector>

#include "runtime/graph.h"
#include "runtime/view.h"

namespace ingot {

// Tensors up to this size have their contents folded, and up to the second tracked symbolically.
inline constexpr int64_t kMaxFoldedElements = 1 << 12;
inline constexpr int64_t kMaxTrackedElements = 64;
// Larger integers are not coordinates, and arithmetic on them might overflow a Dim.
inline constexpr int64_t kMaxCoordinate = int64_t{1} << 31;

// The number that every element equals.
std::optional<double> uniform_number(Value value);

// The elements of a small integer or boolean tensor.
std::optional<std::vector<Dim>> known_dims(Value value);

// For an i32 or i64 tensor that is affine in its coordinates, the view whose positions it holds.
std::optional<View> affine_form(Value value);

}  // namespace ingot
