// LayerNorm of one row, whichever threads share it.
#pragma once

#include "ops/cuda/kernels/elements.cuh"
#include "ops/cuda/kernels/rows.h"

namespace ingot::cuda {

__device__ inline void store_copies(const RowsResult& to, int64_t at, Reach reach,
                                    const Chunk& chunk) {
  if (to.singles != nullptr) store_chunk(to.singles, DType::f32, at, reach, chunk);
  if (to.halves != nullptr) store_chunk(to.halves, DType::f16, at, reach, chunk);
}

// Gamma and beta, for one chunk.
struct NormWeights {
  Chunk gamma{{1, 1, 1, 1, 1, 1, 1, 1}}, beta{};

  __device__ void load(const Norm& norm, int column, Reach reach) {
    if (norm.gamma != nullptr) gamma = load_chunk(norm.gamma, DType::f32, column, reach);
    if (norm.beta != nullptr) beta = load_chunk(norm.beta, DType::f32, column, reach);
  }
};

class Standardiser {
 public:
  // `for_each_element(visit)` gives this thread's part of the row. `sum_of_row(value, pass)` adds
  // a float2 over the threads that share it.
  template <class ForEach, class Sum>
  __device__ Standardiser(const Norm& norm, int width, const ForEach& for_each_element,
                          const Sum& sum_of_row) {
    const float share = 1.0F / width;
    float2 sums{0, 0};
    if (norm.centred) {
      for_each_element([&](float x) { sums.x += x; });
      mean_ = sum_of_row(sums, 0).x * share;
    }
    // The second pass also finds what rounding left in the mean, which matters far from zero.
    sums = {0, 0};
    for_each_element(
        [&](float x) { sums = {sums.x + (x - mean_), sums.y + (x - mean_) * (x - mean_)}; });
    sums = sum_of_row(sums, 1);
    correction_ = norm.centred ? sums.x / width : 0;
    const float variance = sums.y * share - correction_ * correction_;
    scale_ = rsqrtf((variance < 0 ? 0 : variance) + norm.epsilon);
  }

  __device__ Chunk apply(Chunk chunk, const NormWeights& weights) const {
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      chunk.at[i] =
          (chunk.at[i] - mean_ - correction_) * scale_ * weights.gamma.at[i] + weights.beta.at[i];
    }
    return chunk;
  }

 private:
  float mean_ = 0, correction_, scale_;
};

}  // namespace ingot::cuda
