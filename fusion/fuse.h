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

// Leaves the graph pruned. May throw Respecialise.
std::vector<Unfused> fuse(Graph& graph);

}  // namespace ingot
