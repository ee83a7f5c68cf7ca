// Activations, gates, residuals and LayerNorm, in one pass over the rows.
#include "ops/cuda/kernels/rows.h"

#include "ops/cuda/kernels/norm.cuh"

namespace ingot::cuda {
namespace {

constexpr int kMaxRowThreads = 512;

template <Activation kActivation>
__device__ void activate_chunk(Chunk& chunk) {
#pragma unroll
  for (float& x : chunk.at) x = activate(kActivation, x);
}

__device__ inline void activate_chunk(Activation activation, Chunk& chunk) {
  if (activation == Activation::gelu_erf) activate_chunk<Activation::gelu_erf>(chunk);
  if (activation == Activation::gelu_tanh) activate_chunk<Activation::gelu_tanh>(chunk);
  if (activation == Activation::silu) activate_chunk<Activation::silu>(chunk);
  if (activation == Activation::relu) activate_chunk<Activation::relu>(chunk);
}

// A chunk of the epilogue's result. A norm is never fused with an activation or a gate.
template <bool kActivates>
__device__ Chunk finish_chunk(const Rows& job, int64_t row, int column, Reach reach) {
  const Epilogue& epilogue = job.epilogue;
  const int64_t at = row * job.source_stride + column;
  Chunk chunk = load_chunk(job.source, job.source_type, at, reach);
  if constexpr (kActivates) {
    activate_chunk(epilogue.activation, chunk);
    if (epilogue.gated) {
      const Chunk factor = load_chunk(job.source, job.source_type, at + epilogue.width, reach);
#pragma unroll
      for (int i = 0; i < kChunk; ++i) chunk.at[i] *= factor.at[i];
    }
  }
  if (epilogue.residual != nullptr) {
    chunk += load_chunk(epilogue.residual, DType::f32, row * epilogue.width + column, reach);
  }
  return chunk;
}

template <bool kAligned>
__global__ void finish_rows(const __grid_constant__ Rows job, SizeTable /*sizes*/) {
  const int width = job.epilogue.width;
  const Quotient place =
      divide(int64_t{blockIdx.x} * blockDim.x + threadIdx.x, divide_up(width, kChunk));
  const int column = place.rest * kChunk;
  const Reach reach{width - column, kAligned};
  take_turn();
  if (place.whole >= job.count) return;
  store_copies(job.epilogue.result, place.whole * width + column, reach,
               finish_chunk<true>(job, place.whole, column, reach));
}

// Each call in a kernel needs its own `partial`.
__device__ inline float2 sum_of_block(float2 value, float2* partial) {
  value = {sum_of_lanes(value.x), sum_of_lanes(value.y)};
  if (threadIdx.x % kWarp == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = {0, 0};
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) {
    value = {value.x + partial[warp].x, value.y + partial[warp].y};
  }
  return value;
}

// A block takes a row. With kOneChunk, each thread keeps its one aligned chunk in registers.
template <bool kOneChunk>
__global__ void __launch_bounds__(kMaxRowThreads)
    normalise_rows(const __grid_constant__ Rows job, SizeTable /*sizes*/) {
  __shared__ float2 partial[2][kMaxRowThreads / kWarp];
  const Norm& norm = job.norm;
  const int width = job.epilogue.width;
  const int64_t row = blockIdx.x;
  const int own_column = threadIdx.x * kChunk;
  const auto reach_at = [&](int column) { return Reach{width - column, kOneChunk}; };
  NormWeights weights;
  if (kOneChunk) weights.load(norm, own_column, reach_at(own_column));
  take_turn();
  const Chunk own = finish_chunk<false>(job, row, own_column, reach_at(own_column));
  const auto for_each_chunk = [&](const auto& visit) {
    if constexpr (kOneChunk) {
      if (own_column < width) visit(own_column, own);
    } else {
      for (int column = own_column; column < width; column += blockDim.x * kChunk) {
        visit(column, finish_chunk<false>(job, row, column, reach_at(column)));
      }
    }
  };
  const auto for_each_element = [&](const auto& visit) {
    for_each_chunk([&](int column, const Chunk& chunk) {
#pragma unroll
      for (int i = 0; i < kChunk; ++i) {
        if (kOneChunk || column + i < width) visit(chunk.at[i]);
      }
    });
  };
  const Standardiser standardiser(norm, width, for_each_element, [&](float2 value, int pass) {
    return sum_of_block(value, partial[pass]);
  });
  for_each_chunk([&](int column, const Chunk& chunk) {
    const Reach reach = reach_at(column);
    if (!kOneChunk) weights.load(norm, column, reach);
    store_copies(job.epilogue.result, row * width + column, reach, chunk);
    store_copies(norm.result, row * width + column, reach, standardiser.apply(chunk, weights));
  });
}

}  // namespace

void launch(const Queue& queue, const Rows& rows) {
  const int width = rows.epilogue.width;
  const bool aligned = width % kChunk == 0 && rows.source_stride % kChunk == 0;
  const int64_t chunks = divide_up(width, kChunk);
  if (!rows.norm.exists()) {
    launch_kernel(aligned ? finish_rows<true> : finish_rows<false>, queue,
                  {divide_up(rows.count * chunks, kBlockThreads), 1, kBlockThreads}, rows);
    return;
  }
  const int threads = lesser<int64_t>(round_up(chunks, kWarp), kMaxRowThreads);
  launch_kernel(aligned && chunks <= threads ? normalise_rows<true> : normalise_rows<false>, queue,
                {rows.count, 1, threads}, rows);
}

}  // namespace ingot::cuda
