// Names all that the probe's choices and the packed weights of a graph depend on.
#pragma once

#include <string>

#include "runtime/backend.h"

namespace ingot::cpu {

// Covers the nodes as far as `last`, with every byte of their constants and their levels (by node
// id); the probe's batch; the instruction set; and the build. Empty if the build has no id.
std::string probe_key(const Graph& graph, Value last, std::span<const Precision> levels,
                      const Batch& probe, int threads);

}  // namespace ingot::cpu
