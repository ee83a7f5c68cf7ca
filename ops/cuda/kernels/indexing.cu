// Kernels that follow indices.
#include "ops/cuda/kernels/indexing.h"

#include "ops/cuda/kernels/positions.cuh"

namespace ingot::cuda {
namespace {

// Counts a negative index from the end. Reports one that is outside its axis, and gives -1.
__device__ int64_t checked(int64_t index, int64_t size, const FaultSite& site) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  if (atomicCAS(&site.fault->node_plus_one, 0, site.node + 1) == 0) {
    site.fault->index = index;
    site.fault->size = size;
  }
  return -1;
}

// Where in `indexed` the run of inner elements starts, or -1.
__device__ int64_t locate(const Indexing& job, int64_t outer, int64_t pick, SizeTable sizes) {
  int64_t at = outer;
#pragma unroll 1
  for (int i = 0; i < job.axis_count; ++i) {
    const int64_t size = sizes.at(job.axes[i].size, blockIdx.x);
    const int64_t index = checked(load<int64_t>(job.axes[i].indices, pick, sizes), size, job.site);
    if (index < 0) return -1;
    at = at * size + index;
  }
  return sizes.at(job.indexed.start, blockIdx.x) + at * sizes.at(job.inner, blockIdx.x);
}

__global__ void gather_elements(const __grid_constant__ Indexing job, SizeTable sizes) {
  const int64_t picks = sizes.at(job.picks, blockIdx.x);
  const int64_t inner = sizes.at(job.inner, blockIdx.x);
  const int64_t start = sizes.at(job.picked.start, blockIdx.x);
  take_turn();
  for_each_index(sizes.at(job.outer, blockIdx.x) * picks * inner, [&](int64_t index) {
    const Quotient run = divide(index, inner);
    const Quotient pick = divide(run.whole, picks);
    const int64_t at = locate(job, pick.whole, pick.rest, sizes);
    store(job.picked.data, job.picked.type, start + index,
          at < 0 ? 0 : load<int64_t>(job.indexed.data, job.indexed.type, at + run.rest));
  });
}

template <class Wide>
__global__ void scatter_elements(const __grid_constant__ Indexing job, SizeTable sizes) {
  const int64_t picks = sizes.at(job.picks, blockIdx.x);
  const int64_t inner = sizes.at(job.inner, blockIdx.x);
  const int64_t start = sizes.at(job.picked.start, blockIdx.x);
  take_turn();
  for_each_index(sizes.at(job.outer, blockIdx.x) * inner, [&](int64_t index) {
    const Quotient line = divide(index, inner);
    for (int64_t pick = 0; pick < picks; ++pick) {
      const int64_t at = locate(job, line.whole, pick, sizes);
      if (at < 0) return;
      const Wide update = load<Wide>(job.picked.data, job.picked.type,
                                     start + (line.whole * picks + pick) * inner + line.rest);
      const Wide old = load<Wide>(job.indexed.data, job.indexed.type, at + line.rest);
      store(job.indexed.data, job.indexed.type, at + line.rest, apply(job.combine, update, old));
    }
  });
}

__global__ void sum_rows(const __grid_constant__ RowSum job, SizeTable sizes) {
  const int64_t sequence = blockIdx.x;
  const int chunks = job.width / kChunk;
  const int64_t count = sizes.at(job.rows, sequence) * chunks;

  take_turn();
  for_each_index(count, [&](int64_t index) {
    const Quotient place = divide(index, chunks);
    Chunk sum{};
#pragma unroll
    for (int i = 0; i < RowSum::kMaxTerms; ++i) {
      if (i >= job.term_count) continue;
      const RowSum::Term& term = job.terms[i];
      int64_t row = place.whole;
      if (term.indices.data != nullptr) {
        const int64_t at = sizes.at(term.indices.start, sequence) + row;
        row = checked(load<int64_t>(term.indices.data, term.indices.type, at),
                      sizes.at(term.table_rows, sequence), term.site);
        if (row < 0) continue;
      }
      const int64_t at = sizes.at(term.table.start, sequence) + sizes.at(term.offset, sequence) +
                         row * sizes.at(term.row_stride, sequence) + place.rest * kChunk;
      const Chunk chunk = load_chunk(term.table.data, DType::f32, at, kWhole);
      if (i == 0) {
        sum = chunk;  // keeps the sign of a zero
      } else {
        sum += chunk;
      }
    }
    const int64_t at = sizes.at(job.result.start, sequence) + index * kChunk;
    store_chunk(job.result.data, job.result.type, at, kWhole, sum);
  });
}

}  // namespace

void launch_gather(const Queue& queue, const Indexing& gather, int64_t most_elements) {
  launch_kernel(gather_elements, queue,
                grid_of_sequences(queue, divide_up(most_elements, kBlockThreads)), gather);
}

void launch_scatter(const Queue& queue, const Indexing& scatter, int64_t most_lines) {
  const bool real = scatter.indexed.type == DType::f32 || scatter.indexed.type == DType::f16;
  launch_kernel(real ? scatter_elements<float> : scatter_elements<int64_t>, queue,
                grid_of_sequences(queue, divide_up(most_lines, kBlockThreads)), scatter);
}

void launch(const Queue& queue, const RowSum& sum, int64_t most_rows) {
  const int64_t chunks = most_rows * (sum.width / kChunk);
  launch_kernel(sum_rows, queue, grid_of_sequences(queue, divide_up(chunks, kBlockThreads)), sum);
}

}  // namespace ingot::cuda
