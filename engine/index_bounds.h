// The largest index that a graph can compute by counting, as in positions that skip padding.
#pragma once

#include <optional>

#include "runtime/graph.h"

namespace ingot {

// Bounds indices that are sums, running sums and products of flags and of numbers that are not
// negative. They reach the bound when every flag is set. Any other value has none.
std::optional<Dim> largest_count(Value indices);

}  // namespace ingot
