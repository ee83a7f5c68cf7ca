// The matrix products that cuBLASLt does not serve, and the packing of weights.
#pragma once

#include "ops/cuda/kernels/positions.h"
#include "ops/cuda/kernels/rows.h"

namespace ingot::cuda {

// Packed weights are [outputs, depth], with rows of zeros up to a multiple of this.
inline constexpr int kOutputTile = 16;

struct Packing {
  const float* source;  // [depth, outputs]
  int64_t depth, outputs;
  void* packed;
  DType type;   // f32 or f16
  int* misfit;  // set to 1 if a finite weight is too large for the type
};

void launch(const Queue& queue, const Packing& packing);

// A linear layer on few rows, in f16, whose cost is that of reading the weights.
struct FewRows {
  static constexpr int kMaxNormRows = 8, kMaxNormDepth = 1024;

  const void* input;    // [rows, depth]
  const void* weights;  // packed
  const float* bias;    // or null
  int rows, depth;      // the depth is a multiple of kChunk
  float scale;
  Epilogue epilogue;
  // If it exists, the input is f32, and goes through it first. That saves a kernel.
  Norm norm;
};

void launch(const Queue& queue, const FewRows& product);

// MatMul in f32 of any two operands, whose sizes may differ between sequences.
struct BatchedProduct {
  Strided a, b;  // the positions are those of each matrix's first element
  Operand bias, residual, result;
  Size matrices, rows, depth, width;
  float scale;
  Activation activation;
  bool gated;
};

void launch(const Queue& queue, const BatchedProduct& product, int64_t most_elements);

}  // namespace ingot::cuda
