// Evaluates graphs with the operators' reference evaluations.
#pragma once

#include <span>
#include <vector>

#include "runtime/graph.h"

namespace ingot {

// Takes a tensor for each of the graph's inputs, and returns one for each output.
std::vector<Tensor> evaluate_reference(const Graph& graph, std::span<const Tensor> inputs,
                                       Bindings bindings);

// The contents of a static value. A constant is returned as it is, so it may be unaligned.
Tensor evaluate_static(Value value);

// Gives back the mapped pages that a static value was computed from, once a backend has its copy.
void release_sources(Value value);

}  // namespace ingot
