// Gives a cache to a graph that has no past inputs, where that provably changes nothing.
#pragma once

#include <optional>
#include <string>

#include "runtime/graph.h"

namespace ingot {

// `graph` is fused, and computes positions 0 to `length`, a symbol. If only causal Attention joins
// positions, makes it compute those from `past` on, over a cache of the earlier ones.
// Otherwise returns why not.
std::optional<std::string> add_causal_cache(Graph& graph, const Dim& length, const Dim& past);

}  // namespace ingot
