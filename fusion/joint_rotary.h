// Rotates queries and keys in one step, where they lie side by side.
#pragma once

#include "runtime/graph.h"

namespace ingot {

// For a graph of one sequence, once Attention reads no past. At one token a step, starting an
// operator costs more than a rotation does.
void join_rotaries(Graph& graph);

}  // namespace ingot
