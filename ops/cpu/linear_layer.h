// Rows times packed weights, with bias, activation, gate and residual fused. One thread's part.
#pragma once

#include <optional>

#include "ops/cpu/refinement.h"
#include "ops/matmul.h"

namespace ingot::cpu {

class LinearLayer {
 public:
  // `bias` is null if the operator has none. With `marks_rows`, the caller may mark rows to refine.
  LinearLayer(const MatMul& op, std::shared_ptr<const PackedWeights> weights, const Tensor* bias,
              Refinement::Pack pack_remainders, bool marks_rows = false);

  const PackedWeights& weights() const { return weights_; }
  const std::optional<Refinement>& refinement() const { return refinement_; }
  size_t scratch_bytes(int64_t rows) const;

  // These three are for narrow arithmetic. With a refinement, `encode` reads the rows' marks.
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
  // Writes some panels' columns of the block's result.
  void multiply(const Block& block, Interval panels) const;

 private:
  void multiply_panel(const Block& block, int64_t panel, bool refines) const;
  void fetch_column_terms(int64_t panel) const;
  Epilogue epilogue_of(const Block& block, int64_t panel) const;

  MatMul op_;
  std::shared_ptr<const PackedWeights> owned_weights_;
  const PackedWeights& weights_;
  std::optional<Refinement> refinement_;
  int64_t encoded_stride_;
  AlignedFloats scales_, biases_;  // of each panel's columns
};

// Packs a matrix for just one product, in narrow arithmetic. In i8, it can give the rows' scales.
Tensor multiply_once(const Rows& rows, const WeightMatrix& matrix, const Encoding& encoding,
                     std::vector<float>* scales = nullptr);

}  // namespace ingot::cpu
