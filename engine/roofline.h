// Sets each profiled node's work against what this processor can do at best.
#pragma once

#include <vector>

#include "engine/executor.h"

namespace ingot {

struct NodeLimit {
  double operations, bytes;
  double arithmetic_seconds, memory_seconds;  // the least that each could take
};

// One for each entry. Measures the processor, and fails for a model on another device.
std::vector<NodeLimit> measure_limits(const Model& model, const Profile& profile);

}  // namespace ingot
