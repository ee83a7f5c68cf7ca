// Follows Positions on the device, in a grid_of_sequences.
#pragma once

#include "ops/cuda/kernels/elements.cuh"
#include "ops/cuda/kernels/positions.h"

namespace ingot::cuda {

// From the start of the operand's memory.
__device__ inline int64_t position_of(const Strided& tensor, int64_t index, SizeTable sizes) {
  const Positions& positions = tensor.positions;
  const int64_t sequence = blockIdx.x;
  int64_t at = sizes.at(tensor.operand.start, sequence) + sizes.at(positions.offset, sequence);
#pragma unroll 1
  for (int i = 0; i < positions.digit_count; ++i) {
    const Positions::Digit& digit = positions.digits[i];
    const Quotient split = i + 1 == positions.digit_count
                               ? Quotient{0, index}
                               : divide(index, sizes.at(digit.extent, sequence));
    at += split.rest * sizes.at(digit.stride, sequence);
    index = split.whole;
  }
  return at;
}

template <class Wide>
__device__ Wide load(const Strided& tensor, int64_t index, SizeTable sizes) {
  const int64_t at = position_of(tensor, index, sizes);
  if (tensor.operand.data == nullptr) return static_cast<Wide>(at);
  return load<Wide>(tensor.operand.data, tensor.operand.type, at);
}

}  // namespace ingot::cuda
