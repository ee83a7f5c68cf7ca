// Kernels on the rows of all sequences at once: what follows a product, LayerNorm included.
#pragma once

#include "ops/cuda/kernels/operand.h"

namespace ingot::cuda {

// Either or both copies of a dense matrix.
struct RowsResult {
  float* singles = nullptr;
  void* halves = nullptr;
};

// What MatMul does after its product and bias.
struct Epilogue {
  Activation activation = Activation::none;
  bool gated = false;  // the second factor lies `width` columns on
  const float* residual = nullptr;
  int width;  // of the result
  RowsResult result;
};

struct Norm {
  float epsilon;
  bool centred;
  const float* gamma;  // or null
  const float* beta;   // or null
  RowsResult result;

  bool exists() const { return result.singles != nullptr || result.halves != nullptr; }
};

// Applies the epilogue to `source`, then the norm to the epilogue's result.
struct Rows {
  const void* source;
  DType source_type;  // f32 or f16
  int64_t source_stride, count;
  Epilogue epilogue;
  Norm norm;
};

void launch(const Queue& queue, const Rows& rows);

}  // namespace ingot::cuda
