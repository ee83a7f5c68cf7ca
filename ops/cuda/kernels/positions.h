// A View, as kernels follow it.
#pragma once

#include "ops/cuda/kernels/operand.h"

namespace ingot::cuda {

// Maps an element's row-major number to a position, through the digits of a mixed-radix number.
struct Positions {
  static constexpr int kMaxDigits = 6;
  struct Digit {
    Size extent, stride;
  };

  Size offset;
  int digit_count = 0;
  Digit digits[kMaxDigits];  // innermost first
};

// A tensor that is read or written through a view.
struct Strided {
  Operand operand;
  Positions positions;
};

}  // namespace ingot::cuda
