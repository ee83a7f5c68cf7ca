// Recognises `past -> Concat -> present` as an append to a cache that the runtime owns.
#pragma once

#include <optional>
#include <string>

#include "runtime/graph.h"

namespace ingot {

// In a fused graph for one sequence, the last outputs are the presents that feed `pasts`, in order.
// Removes those outputs, and gives each Attention a cache layer in place of its past.
// Returns why that cannot be done, if so; the graph is then of no further use.
std::optional<std::string> keep_cache_as_state(Graph& graph, const Values& pasts);

}  // namespace ingot
