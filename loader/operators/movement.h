// Movement that several operators' lowerings share.
#pragma once

#include "loader/call.h"

namespace ingot {

// Puts copies of the scalar `filler` before and after the axis. Neither count is negative.
Value pad_axis(Call& call, Value value, int axis, const Dim& before, const Dim& after,
               Value filler);

// Repeats each element along the axis in place: a, a, b, b.
Value repeat_each(Call& call, Value value, int axis, const Dim& times);

// Cuts the axis into parts of the given sizes, which must add up to its own.
Values split_axis(Call& call, Value value, int axis, const Shape& sizes);

// A vector as a tensor of the given rank that is 1 wide except along `axis`.
Value along_axis(Call& call, Value vector, int axis, int rank);

}  // namespace ingot
