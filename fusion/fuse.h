// Runs the recognisers, and reports what they left.
#pragma once

#include <string>
#include <vector>

#include "runtime/graph.h"

namespace ingot {

// A node that is usually part of a fused operator, and here is not.
struct Unfused {
  std::string node, operation, reason;
};

// Leaves the graph pruned. May throw Respecialise. Each of `followed` becomes the fused graph's
// value with the same elements, perhaps in another shape, or null if it has none.
std::vector<Unfused> fuse(Graph& graph, Values* followed = nullptr);

}  // namespace ingot
