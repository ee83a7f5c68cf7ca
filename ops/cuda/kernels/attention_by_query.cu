// Attention in f32 arithmetic, a query at a time: for decoding steps, and for `exact`.
//
// A group of lanes takes a key, a chunk to each lane, and keeps its own running softmax. The groups
// merge through shared memory. When the blocks are too few to fill the device, several split one
// query's keys, and the last of them to finish merges their results.
#include "ops/cuda/kernels/attention.cuh"

namespace ingot::cuda {
namespace {

constexpr int kMaxThreads = 512, kMaxWarps = kMaxThreads / kWarp;
constexpr int kInFlight = 4;  // keys that a group loads at once

template <class T>
constexpr DType kTypeOf = std::is_same_v<T, float> ? DType::f32 : DType::f16;

// A softmax-weighted sum over some of the keys, measured from softmax_origin(peak).
struct Partial {
  float peak, total;
  float weighted[AttentionJob::kMaxHead];
};
static_assert(sizeof(Partial) == SplitScratch::kFloatsPerBlock * sizeof(float));

// One channel of several partials together.
struct Merged {
  float peak, total, weighted;
};

template <class Source>
__device__ Merged merge(const Source* partials, int count, int channel) {
  Merged merged{-INFINITY, 0, 0};
  for (int i = 0; i < count; ++i) merged.peak = fmaxf(merged.peak, partials[i].peak);
  for (int i = 0; i < count; ++i) {
    const float factor = expf(partials[i].peak - softmax_origin(merged.peak));
    merged.total += factor * partials[i].total;
    merged.weighted += factor * partials[i].weighted[channel];
  }
  return merged;
}

__host__ __device__ inline int lanes_for_a_key(const AttentionJob& job) {
  int lanes = 1;
  while (lanes * kChunk < greater(job.head_size, job.value_size)) lanes *= 2;
  return lanes;
}

struct KeyRange {
  int begin, end;
};

template <class T>
__device__ KeyRange keys_of_split(const Head<T>& head, int query, int split, int splits) {
  const int first = lesser(head.problem.first_key(query), head.problem.keys);
  const int end = greater<int64_t>(head.problem.end_key(query), first);
  const int share = (end - first + splits - 1) / splits;
  return {first + split * share, lesser(end, first + (split + 1) * share)};
}

// Leaves each warp's part of the range in `partials`.
template <class T, bool kAligned>
__device__ void attend_to_range(const AttentionJob& job, const Head<T>& head, int query,
                                KeyRange range, bool all_keys, Partial* partials) {
  const int lanes = lanes_for_a_key(job), groups = blockDim.x / lanes;
  const int column = threadIdx.x % lanes * kChunk, group = threadIdx.x / lanes;
  const Reach key_reach{job.head_size - column, kAligned};
  const Reach value_reach{job.value_size - column, kAligned};
  const Chunk q =
      load_chunk(head.queries, kTypeOf<T>, query * head.query_stride + column, key_reach);
  float peak = -INFINITY, total = 0;
  Chunk weighted{};
  for (int base = range.begin; base < range.end; base += groups * kInFlight) {
    Chunk keys[kInFlight], values[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int key = lesser(base + i * groups + group, range.end - 1);
      keys[i] = load_chunk(head.row(head.keys, key), kTypeOf<T>, column, key_reach);
      values[i] = load_chunk(head.row(head.values, key), kTypeOf<T>, column, value_reach);
    }
    float scores[kInFlight];
    float highest = peak;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      float dot = 0;
#pragma unroll
      for (int c = 0; c < kChunk; ++c) dot += q.at[c] * keys[i].at[c];
      dot = sum_of_lanes(dot, lanes);
      const int key = base + i * groups + group;
      scores[i] = key < range.end ? head.score(job.rule, dot, query, key, all_keys) : -INFINITY;
      highest = fmaxf(highest, scores[i]);
    }
    const float origin = softmax_origin(highest), decay = expf(peak - origin);
    peak = highest;
    total *= decay;
#pragma unroll
    for (float& x : weighted.at) x *= decay;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const float weight = expf(scores[i] - origin);
      total += weight;
#pragma unroll
      for (int c = 0; c < kChunk; ++c) weighted.at[c] += weight * values[i].at[c];
    }
  }

  const float highest = max_of_lanes(peak);
  const float decay = expf(peak - softmax_origin(highest));
  total *= decay;
#pragma unroll
  for (float& x : weighted.at) x *= decay;
  for (int step = lanes; step < kWarp; step *= 2) {
    total += __shfl_xor_sync(kAllLanes, total, step);
#pragma unroll
    for (float& x : weighted.at) x += __shfl_xor_sync(kAllLanes, x, step);
  }
  Partial& partial = partials[threadIdx.x / kWarp];
  const int lane = threadIdx.x % kWarp;
  if (lane == 0) {
    partial.peak = highest;
    partial.total = total;
  }
#pragma unroll
  for (int c = 0; c < kChunk; ++c) {
    if (lane < lanes) partial.weighted[column + c] = weighted.at[c];
  }
}

// Earlier positions do not depend on this run, so they can be on their way before its turn.
template <class T>
__device__ void prefetch_past(const Head<T>& head, KeyRange range) {
  constexpr int kLine = 128 / sizeof(T);
  for (int key = range.begin + threadIdx.x; key < lesser(range.end, head.past); key += blockDim.x) {
    for (int at = 0; at < head.keys.width; at += kLine)
      prefetch_to_l2(head.row(head.keys, key) + at);
    for (int at = 0; at < head.values.width; at += kLine) {
      prefetch_to_l2(head.row(head.values, key) + at);
    }
  }
}

template <class T, bool kAligned>
__global__ void __launch_bounds__(kMaxThreads)
    attend_by_query(const __grid_constant__ AttentionJob job, SizeTable sizes) {
  Head<T>& head = head_of_block<T>();
  __shared__ Partial of_warps[kMaxWarps];
  const HeadTask task(job, blockIdx.x);
  const int query = task.query_block, warps = blockDim.x / kWarp;
  const int channel = threadIdx.x;  // a block has a thread for each
  if (query >= sizes.at(job.queries, task.sequence) ||
      task.batch >= sizes.at(job.batch, task.sequence)) {
    take_turn();
    return;
  }
  head.bind(job, sizes, task);
  __syncthreads();
  KeyRange range = keys_of_split(head, query, blockIdx.y, job.splits);
  if (job.query_blocks == 1) prefetch_past(head, range);
  take_turn();

  const bool stores = head.stores_cache && blockIdx.y == 0;
  const int position = head.past + query;
  const T new_key =
      stores && channel < job.head_size ? head.row(head.keys, position)[channel] : T{};
  const T new_value =
      stores && channel < job.value_size ? head.row(head.values, position)[channel] : T{};
  Merged merged{};
  const int read_channel = lesser(channel, job.value_size - 1);
#pragma unroll 1
  for (bool all_keys = false;; all_keys = true) {
    attend_to_range<T, kAligned>(job, head, query, range, all_keys, of_warps);
    __syncthreads();
    merged = merge(of_warps, warps, read_channel);
    if (all_keys) break;
    if (stores && channel < job.head_size) head.paged_row(head.keys, position)[channel] = new_key;
    if (stores && channel < job.value_size)
      head.paged_row(head.values, position)[channel] = new_value;
    if (job.splits > 1) {
      volatile Partial* of_blocks =
          reinterpret_cast<Partial*>(job.partials) + blockIdx.x * job.splits;
      volatile Partial& own = of_blocks[blockIdx.y];
      if (channel < job.value_size) own.weighted[channel] = merged.weighted;
      if (channel == 0) {
        own.peak = merged.peak;
        own.total = merged.total;
      }
      __threadfence();
      __syncthreads();
      const bool last = channel == 0 && atomicAdd(job.arrivals + blockIdx.x, 1) == job.splits - 1;
      if (!__syncthreads_or(last)) return;
      __threadfence();
      if (last) job.arrivals[blockIdx.x] = 0;
      merged = merge(of_blocks, job.splits, read_channel);
    }
    if (!job.rule.needs_outside_keys(merged.peak)) break;
    range = {0, static_cast<int>(head.problem.keys)};
    __syncthreads();
  }
  if (channel < job.value_size) {
    store_real(job.result.data, job.result.type, head.result_at(query) + channel,
               normalised(job.rule, merged.weighted, head.inverse_of(merged.total)));
  }
}

}  // namespace

void launch_by_query(const Queue& queue, AttentionJob job, const AttentionExtents& most,
                     SplitScratch* scratch) {
  constexpr int kMaxSplits = 16, kStepsBeforeSplitting = 2;
  constexpr int kThreadsThatFill = 1024;  // one multiprocessor
  const int64_t rows = queue.sequences * most.batch * job.heads * most.queries;
  if (rows == 0) return;
  // The threads that would take all of a row's keys in one step.
  const int64_t wanted = divide_up(most.keys, kInFlight) * lanes_for_a_key(job);
  const int64_t affordable = int64_t{queue.multiprocessors} * kThreadsThatFill / rows;
  const int64_t threads = greater<int64_t>(lesser(wanted, affordable), 1);
  const int block = greater(round_up(greater(job.head_size, job.value_size), kWarp),
                            lesser<int64_t>(round_up(threads, kWarp), kMaxThreads));
  job.most_batch = most.batch;
  job.query_blocks = most.queries;
  job.splits = greater<int64_t>(lesser(threads / (kStepsBeforeSplitting * block),
                                       lesser<int64_t>(kMaxSplits, SplitScratch::kBlocks / rows)),
                                1);
  job.partials = scratch->partials;
  job.arrivals = scratch->arrivals;
  const auto kernel =
      job.operands[AttentionJob::kQuery].type == DType::f16
          ? (job.aligned ? attend_by_query<__half, true> : attend_by_query<__half, false>)
          : (job.aligned ? attend_by_query<float, true> : attend_by_query<float, false>);
  launch_kernel(kernel, queue, {rows, job.splits, block}, job);
}

}  // namespace ingot::cuda
