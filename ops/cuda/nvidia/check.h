// Turns the CUDA runtime's failures into Errors.
#pragma once

#include <cuda_runtime.h>

namespace ingot::cuda {

void check(cudaError_t status, const char* doing);

}  // namespace ingot::cuda
