// Finds the nodes whose arithmetic the precision levels may narrow.
#pragma once

#include <vector>

#include "runtime/graph.h"

namespace ingot {

// As a quantised file does.
bool rounds_activations(const Graph& graph);

// By node id: every Attention, the linear layers that give one its Q, K and V, and the linear
// layers after one. Everything else stays f32, so that an arbitrary graph is exact.
std::vector<bool> find_narrowable(const Graph& graph);

// An encoder's number of tokens. Null for a decoder, whose results must not depend on how much of a
// text it has been given.
const Dim* whole_text_length(const Graph& graph);

}  // namespace ingot
