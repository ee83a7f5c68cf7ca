// Chooses a linear layer's arithmetic at `fast`, by its error on synthetic input.
#pragma once

#include <functional>

#include "ops/cpu/packed_weights.h"

namespace ingot::cpu {

// Runs the probe batch as far as the node being compiled, and gives the frame with its inputs.
using Probe = std::function<Frame()>;

// The i8 encoding with the least error. If that is too large, one that refines the largest rows, or
// else i16.
Encoding choose_encoding(Value layer, const WeightMatrix& matrix, const Frame& probe, int threads);

}  // namespace ingot::cpu
