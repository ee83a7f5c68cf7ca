// Reads f32 weights from a constant as it is stored, which may be in 16 bits, with no whole copy.
#pragma once

#include "runtime/graph.h"

namespace ingot::cpu {

// The constant that is the f32 value, or that it widens from f16 or bf16. Otherwise null.
const Tensor* stored_floats(Value value);

// Of a large mapped tensor, this makes nothing resident. It allocates nothing.
void read_floats(const Tensor& stored, int64_t first, int64_t count, float* to);

// The table from which a Gather or a View takes its slices with `read_floats`, or null if it takes
// them from its input's value in memory.
const Tensor* table_to_read(Value node);

}  // namespace ingot::cpu
