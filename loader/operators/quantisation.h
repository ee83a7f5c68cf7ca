// Arithmetic on quantised tensors, for the operators that take them.
#pragma once

#include "loader/call.h"

namespace ingot {

// The zero points may be null. They and the scales broadcast against the integers.
Value dequantise(Call& call, Value integers, Value scale, Value zero_point);

struct Quantised {
  Value integers, scale, zero_point;
};

// In f32. A vector of scales or zero points runs along A's rows, or along B's columns.
Value dequantised_product(Call& call, const Quantised& a, const Quantised& b);

}  // namespace ingot
