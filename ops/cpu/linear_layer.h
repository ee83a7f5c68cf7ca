// Rows times packed weights, with bias, activation, gate and residual fused. One thread's part.
#pragma once

#include "ops/cpu/packed_weights.h"
#include "ops/matmul.h"

namespace ingot::cpu {

class LinearLayer {
 public:
  // `bias` is null if the operator has none.
  LinearLayer(const MatMul& op, std::shared_ptr<const PackedWeights> weights, const Tensor* bias);

  const PackedWeights& weights() const { return weights_; }
  size_t scratch_bytes(int64_t rows) const;

  // These three are for narrow arithmetic.
  size_t encoded_bytes(int64_t rows) const;
  EncodedRows encoded_in(std::byte* memory, int64_t rows) const;
  void encode(const float* input, int64_t rows, const EncodedRows& to, std::byte* scratch) const;

  struct Block {
    int64_t rows;
    EncodedRows input;
    const float* residual;  // or null
    float* result;
    std::byte* scratch;
  };
  // Writes one panel's columns of the block's result.
  void multiply(const Block& block, int64_t panel) const;

 private:
  void fetch_column_terms(int64_t panel) const;
  Epilogue epilogue_of(const Block& block, int64_t panel) const;

  MatMul op_;
  std::shared_ptr<const PackedWeights> owned_weights_;
  const PackedWeights& weights_;
  int64_t encoded_stride_;
  AlignedFloats scales_, biases_;  // of each panel's columns
};

// Packs a matrix for just one product, in narrow arithmetic.
Tensor multiply_once(const Rows& rows, const WeightMatrix& matrix, const Encoding& encoding);

}  // namespace ingot::cpu
