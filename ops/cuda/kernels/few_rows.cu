// A linear layer on few rows, with its whole epilogue, on tensor cores.
//
// Weights go straight from global memory to registers, and start to do so while the previous
// kernel still runs. They are the A operand, so that 8 rows fill an instruction. A block's warps
// split the depth. A sum does not care for the order of its terms, so each lane takes 16
// consecutive bytes of both operands in place of the scattered pairs that the instruction names.
#include "ops/cuda/kernels/norm.cuh"
#include "ops/cuda/kernels/products.h"

namespace ingot::cuda {
namespace {

constexpr int kRowTile = 8;
constexpr int kSlice = 4 * kChunk;  // the depth that a warp covers with one load by each lane

// Every block normalises the input for itself, a warp to a row, and the first one also stores it.
class Prologue {
 public:
  __device__ explicit Prologue(const FewRows& job) : job_(job) {
    if (threadIdx.x / kWarp >= static_cast<unsigned>(job.rows)) return;
    for_each_chunk([&](int i, int column) { weights_[i].load(job.norm, column, kWhole); });
  }

  // Returns the rows in f16, kStride apart.
  __device__ const __half* run() const {
    __shared__ uint4 normalised[FewRows::kMaxNormRows][kStride / kChunk];
    for (int row = threadIdx.x / kWarp; row < job_.rows; row += blockDim.x / kWarp) {
      Chunk chunks[kChunks];
      for_each_chunk([&](int i, int column) {
        chunks[i] = load_chunk(job_.input, DType::f32, row * job_.depth + column, kWhole);
      });
      const auto for_each_element = [&](const auto& visit) {
        for_each_chunk([&](int i, int /*column*/) {
#pragma unroll
          for (const float x : chunks[i].at) visit(x);
        });
      };
      const Standardiser standardiser(
          job_.norm, job_.depth, for_each_element, [](float2 value, int pass) {
            return float2{sum_of_lanes(value.x), pass == 0 ? 0 : sum_of_lanes(value.y)};
          });
      for_each_chunk([&](int i, int column) {
        const Chunk chunk = standardiser.apply(chunks[i], weights_[i]);
        store_chunk(normalised[row], DType::f16, column, kWhole, chunk);
        if (blockIdx.x == 0)
          store_copies(job_.norm.result, row * job_.depth + column, kWhole, chunk);
      });
    }
    __syncthreads();
    return reinterpret_cast<const __half*>(normalised);
  }

  static constexpr int kStride = FewRows::kMaxNormDepth + kSlice;  // off the same banks

 private:
  static constexpr int kChunks = FewRows::kMaxNormDepth / (kWarp * kChunk);

  template <class Visit>
  __device__ void for_each_chunk(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const int column = (i * kWarp + threadIdx.x % kWarp) * kChunk;
      if (column < job_.depth) visit(i, column);
    }
  }

  const FewRows& job_;
  NormWeights weights_[kChunks];
};

struct NoPrologue {
  __device__ explicit NoPrologue(const FewRows& /*job*/) {}
};

// A block computes kRowTiles x kOutputTiles tiles. Each warp has kSlices loads of each in flight.
template <int kRowTiles, int kOutputTiles, int kSlices, int kMaxWarps, bool kNormalises>
__global__ void __launch_bounds__(kMaxWarps* kWarp)
    multiply_few_rows(const __grid_constant__ FewRows job, SizeTable /*sizes*/) {
  constexpr int kRows = kRowTiles * kRowTile, kPairs = kOutputTiles * kOutputTile / 2;
  // Outputs g and g + 8 of a tile make a pair: a value and its gate, or else two neighbours.
  __shared__ float2 partial[kMaxWarps][kRows][kPairs + 2];
  const Epilogue& epilogue = job.epilogue;
  const int warp = threadIdx.x / kWarp, warps = blockDim.x / kWarp;
  const int g = threadIdx.x % kWarp / 4, t = threadIdx.x % 4;
  const unsigned row_groups = (job.rows + kRows - 1) / kRows;
  const int first_row = blockIdx.x % row_groups * kRows;
  const int first_pair = blockIdx.x / row_groups * kPairs;
  const auto output_of = [&](int pair, int side) {
    const int output = epilogue.gated ? first_pair + pair : (first_pair + pair) * 2 + side;
    return output >= epilogue.width ? -1 : epilogue.gated ? output + side * epilogue.width : output;
  };
  const auto weights_at = [&](int tile, int side, int level) -> const uint4* {
    const int output = output_of(tile * 8 + g, side);
    if (output < 0 || level >= job.depth) return nullptr;
    return reinterpret_cast<const uint4*>(static_cast<const __half*>(job.weights) +
                                          int64_t{output} * job.depth + level);
  };
  const int own_level = warp * kSlice + t * kChunk, step = warps * kSlice;

  uint4 weights[kSlices][kOutputTiles][2];
  const auto load_weights = [&](int level) {
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
#pragma unroll
      for (int i = 0; i < kOutputTiles * 2; ++i) {
        const uint4* from = weights_at(i / 2, i % 2, level + slice * step);
        weights[slice][i / 2][i % 2] = from == nullptr ? uint4{} : __ldg(from);
      }
    }
  };
  load_weights(own_level);
  for (int level = own_level + kSlices * step; level < job.depth; level += step) {
#pragma unroll
    for (int i = 0; i < kOutputTiles * 2; ++i) {
      if (const uint4* from = weights_at(i / 2, i % 2, level)) prefetch_to_l2(from);
    }
  }
  // A thread always finishes the same pair, as the block's size is a multiple of kPairs.
  const int pair = threadIdx.x % kPairs;
  const int outputs[2] = {output_of(pair, 0), output_of(pair, 1)};
  const auto bias_of = [&](int output) {
    return job.bias == nullptr || output < 0 ? 0.0F : __ldg(job.bias + output);
  };
  const float2 bias{bias_of(outputs[0]), bias_of(outputs[1])};
  const std::conditional_t<kNormalises, Prologue, NoPrologue> prologue(job);
  take_turn();

  const auto residual_of = [&](int row) {
    float2 residual{0, 0};
    if (epilogue.residual == nullptr || first_row + row >= job.rows) return residual;
    const float* from = epilogue.residual + int64_t{first_row + row} * epilogue.width;
    if (outputs[0] >= 0) residual.x = from[outputs[0]];
    if (outputs[1] >= 0 && !epilogue.gated) residual.y = from[outputs[1]];
    return residual;
  };
  const int own_row = threadIdx.x / kPairs;
  const float2 own_residual = own_row < kRows ? residual_of(own_row) : float2{0, 0};

  const __half* input = static_cast<const __half*>(job.input);
  if constexpr (kNormalises) input = prologue.run();
  const int64_t input_stride = kNormalises ? Prologue::kStride : job.depth;

  float sums[kRowTiles][kOutputTiles][4] = {};
  for (int base = 0; base < job.depth; base += kSlices * step) {
    if (base > 0) load_weights(base + own_level);
    uint4 inputs[kSlices][kRowTiles];
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
#pragma unroll
      for (int r = 0; r < kRowTiles; ++r) {
        const int row = first_row + r * kRowTile + g, level = base + own_level + slice * step;
        inputs[slice][r] = row < job.rows && level < job.depth
                               ? *reinterpret_cast<const uint4*>(input + row * input_stride + level)
                               : uint4{};
      }
    }
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      if (base + warp * kSlice + slice * step >= job.depth) continue;
#pragma unroll
      for (int i = 0; i < kRowTiles * kOutputTiles; ++i) {
        const int r = i / kOutputTiles, tile = i % kOutputTiles;
        const uint4 &low = weights[slice][tile][0], &high = weights[slice][tile][1];
        const uint4& x = inputs[slice][r];
        multiply_add(sums[r][tile], {low.x, high.x, low.y, high.y}, x.x, x.y);
        multiply_add(sums[r][tile], {low.z, high.z, low.w, high.w}, x.z, x.w);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kRowTiles * kOutputTiles * 2; ++i) {
    const int r = i / 2 / kOutputTiles, tile = i / 2 % kOutputTiles, odd = i % 2;
    partial[warp][r * kRowTile + t * 2 + odd][tile * 8 + g] = {sums[r][tile][odd],
                                                               sums[r][tile][2 + odd]};
  }
  __syncthreads();

#pragma unroll 1
  for (int row = own_row; row < kRows && first_row + row < job.rows; row += blockDim.x / kPairs) {
    const float2 residual = row == own_row ? own_residual : residual_of(row);
    float2 sum{0, 0};
    for (int from = 0; from < warps; ++from) {
      sum = {sum.x + partial[from][row][pair].x, sum.y + partial[from][row][pair].y};
    }
    const auto write = [&](int output, float value) {
      if (output < 0) return;
      const int64_t at = int64_t{first_row + row} * epilogue.width + output;
      const RowsResult& result = epilogue.result;
      if (result.singles != nullptr) result.singles[at] = value;
      if (result.halves != nullptr) store_real(result.halves, DType::f16, at, value);
    };
    const float first = activate(epilogue.activation, job.scale * sum.x + bias.x);
    const float second = job.scale * sum.y + bias.y;
    write(outputs[0], (epilogue.gated ? first * second : first) + residual.x);
    if (!epilogue.gated) write(outputs[1], activate(epilogue.activation, second) + residual.y);
  }
}

template <int kRowTiles, int kOutputTiles, int kSlices, int kMaxWarps, bool kNormalises = false>
void launch_tiles(const Queue& queue, const FewRows& product) {
  const int64_t outputs = product.epilogue.width * int64_t{product.epilogue.gated ? 2 : 1};
  const int64_t blocks = divide_up(product.rows, kRowTiles * kRowTile) *
                         divide_up(outputs, kOutputTiles * kOutputTile);
  const int warps = lesser<int64_t>(divide_up(product.depth, kSlices * kSlice), kMaxWarps);
  launch_kernel(multiply_few_rows<kRowTiles, kOutputTiles, kSlices, kMaxWarps, kNormalises>, queue,
                {blocks, 1, warps * kWarp}, product);
}

}  // namespace

void launch(const Queue& queue, const FewRows& product) {
  const int64_t tiles =
      divide_up(product.rows, kRowTile) * divide_up(product.epilogue.width, kOutputTile);
  // Larger tiles read less, but a small product must first reach every multiprocessor.
  const int64_t spread = queue.multiprocessors * 3 / 2;
  if (product.norm.exists()) {
    launch_tiles<1, 1, 4, 8, true>(queue, product);
  } else if (product.rows <= kRowTile || tiles <= spread) {
    launch_tiles<1, 1, 6, 16>(queue, product);
  } else if (product.rows <= 2 * kRowTile || tiles <= 4 * spread) {
    launch_tiles<2, 1, 6, 16>(queue, product);
  } else {
    launch_tiles<4, 2, 3, 8>(queue, product);
  }
}

}  // namespace ingot::cuda
