// The general batched product, and the packing of weights.
#include "ops/cuda/kernels/products.h"

#include "ops/cuda/kernels/positions.cuh"

namespace ingot::cuda {
namespace {

constexpr int kSide = 16;  // a block is a square of threads
static_assert(kSide * kSide == kBlockThreads && kSide == kOutputTile);

__global__ void pack_weights(const __grid_constant__ Packing job, SizeTable /*sizes*/) {
  constexpr float kLargestHalf = 65504;
  __shared__ float tile[kSide][kSide + 1];
  const Quotient place = divide(blockIdx.x, divide_up(job.depth, kSide));
  const int64_t output = place.whole * kSide, level = place.rest * kSide;
  const int y = threadIdx.x / kSide, x = threadIdx.x % kSide;
  take_turn();
  const bool inside = level + y < job.depth && output + x < job.outputs;
  const float weight = inside ? job.source[(level + y) * job.outputs + output + x] : 0;
  if (job.type == DType::f16 && fabsf(weight) > kLargestHalf && fabsf(weight) < INFINITY) {
    *job.misfit = 1;
  }
  tile[y][x] = weight;
  __syncthreads();
  if (level + x < job.depth) {
    store_real(job.packed, job.type, (output + y) * job.depth + level + x, tile[x][y]);
  }
}

__global__ void multiply_matrices(const __grid_constant__ BatchedProduct job, SizeTable sizes) {
  __shared__ float a_tile[kSide][kSide], b_tile[2][kSide][kSide];
  const int64_t sequence = blockIdx.x;
  const int64_t rows = sizes.at(job.rows, sequence), depth = sizes.at(job.depth, sequence);
  const int64_t width = sizes.at(job.width, sequence);
  const int64_t down = divide_up(rows, kSide), across = divide_up(width, kSide);
  const int64_t tiles = sizes.at(job.matrices, sequence) * down * across;
  const int factors = job.gated ? 2 : 1;
  const int y = threadIdx.x / kSide, x = threadIdx.x % kSide;
  const auto element = [&](const Operand& operand, int64_t at) {
    if (operand.data == nullptr) return 0.0F;
    return static_cast<const float*>(operand.data)[sizes.at(operand.start, sequence) + at];
  };
  take_turn();
  for (int64_t tile = blockIdx.y; tile < tiles; tile += gridDim.y) {
    const Quotient strip = divide(tile, across);
    const Quotient matrix = divide(strip.whole, down);
    const int64_t row = matrix.rest * kSide + y, column = strip.rest * kSide + x;
    const float* a =
        static_cast<const float*>(job.a.operand.data) + position_of(job.a, matrix.whole, sizes);
    const float* b =
        static_cast<const float*>(job.b.operand.data) + position_of(job.b, matrix.whole, sizes);
    float sum = 0, gate_sum = 0;
    for (int64_t level = 0; level < depth; level += kSide) {
      __syncthreads();
      a_tile[y][x] = row < rows && level + x < depth ? a[row * depth + level + x] : 0;
      for (int factor = 0; factor < factors; ++factor) {
        const int64_t at = ((level + y) * factors + factor) * width + column;
        b_tile[factor][y][x] = column < width && level + y < depth ? b[at] : 0;
      }
      __syncthreads();
      for (int k = 0; k < kSide; ++k) sum += a_tile[y][k] * b_tile[0][k][x];
      for (int k = 0; job.gated && k < kSide; ++k) gate_sum += a_tile[y][k] * b_tile[1][k][x];
    }
    if (row >= rows || column >= width) continue;
    float value = activate(job.activation, job.scale * sum + element(job.bias, column));
    if (job.gated) value *= job.scale * gate_sum + element(job.bias, width + column);
    const int64_t at = (matrix.whole * rows + row) * width + column;
    store_real(job.result.data, job.result.type, sizes.at(job.result.start, sequence) + at,
               value + element(job.residual, at));
  }
}

}  // namespace

void launch(const Queue& queue, const Packing& packing) {
  const int64_t tiles = divide_up(packing.depth, kSide) * divide_up(packing.outputs, kSide);
  launch_kernel(pack_weights, queue, {tiles, 1, kBlockThreads}, packing);
}

void launch(const Queue& queue, const BatchedProduct& product, int64_t most_elements) {
  // Thin matrices fill only one edge of each tile.
  launch_kernel(multiply_matrices, queue, grid_of_sequences(queue, divide_up(most_elements, kSide)),
                product);
}

}  // namespace ingot::cuda
