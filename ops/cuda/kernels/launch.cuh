// Launches kernels.
#pragma once

#include <cuda_runtime.h>

#include "ops/cuda/kernels/instructions.cuh"
#include "ops/cuda/kernels/operand.h"
#include "ops/cuda/nvidia/check.h"

namespace ingot::cuda {

inline constexpr int kBlockThreads = 256;
inline constexpr unsigned kAllLanes = 0xffffffff;

struct Grid {
  int64_t x, y;
  int threads;
  size_t shared_bytes = 0;
};

// For a kernel in which blockIdx.x is the sequence, and the blocks along y take turns at its tasks.
inline Grid grid_of_sequences(const Queue& queue, int64_t tasks, int threads = kBlockThreads) {
  const int64_t enough = divide_up(queue.multiprocessors * 64, queue.sequences);
  return {queue.sequences, lesser(tasks, enough), threads};
}

// Calls `work` with each of this thread's share of [0, count), in a grid_of_sequences.
template <class Work>
__device__ void for_each_index(int64_t count, const Work& work) {
  const int64_t stride = int64_t{gridDim.y} * blockDim.x;
  for (int64_t index = int64_t{blockIdx.y} * blockDim.x + threadIdx.x; index < count;
       index += stride) {
    work(index);
  }
}

template <class Arguments>
void launch_kernel(void (*kernel)(Arguments, SizeTable), const Queue& queue, const Grid& grid,
                   const Arguments& arguments) {
  constexpr size_t kSharedWithoutAsking = size_t{48} << 10;
  if (grid.x == 0 || grid.y == 0) return;
  if (grid.x > INT32_MAX) check(cudaErrorInvalidConfiguration, "launching a kernel");
  if (grid.shared_bytes > kSharedWithoutAsking) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.shared_bytes)),
          "reserving shared memory");
  }
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(grid.x, grid.y);
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = queue.stream;
  config.attrs = &overlap;
  config.numAttrs = queue.may_overlap ? 1 : 0;
  queue.may_overlap = queue.overlaps_kernels;
  check(cudaLaunchKernelEx(&config, kernel, arguments, queue.sizes), "launching a kernel");
}

// Ends the part of a kernel that overlaps the previous one, and lets the next one begin its own.
__device__ inline void take_turn() {
  await_inputs();
  let_next_kernel_start();
}

}  // namespace ingot::cuda
