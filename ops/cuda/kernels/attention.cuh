// What the attention kernels share: one head of one sequence, with its cache and its mask.
#pragma once

#include "ops/cuda/kernels/attention.h"
#include "ops/cuda/kernels/elements.cuh"

namespace ingot::cuda {

// The block's task, from a number that counts through [sequence, batch, head, query block].
struct HeadTask {
  int sequence, batch, head, query_block;

  __device__ HeadTask(const AttentionJob& job, unsigned number) {
    // The last queries of a causal mask have the most keys, so they start first.
    query_block = job.query_blocks - 1 - number % job.query_blocks;
    number /= job.query_blocks;
    head = number % job.heads;
    number /= job.heads;
    batch = number % job.most_batch;
    sequence = number / job.most_batch;
  }
};

// Rows of K or V: the earlier ones in pages, and the rest in the operand.
template <class T>
struct KeyRows {
  const T* fresh;
  int64_t fresh_stride;
  T* paged;  // this head's part of page 0
  int64_t page_stride;
  int width;
};

template <class T>
struct Head {
  AttentionProblem problem;  // with the sizes, the band and the rule only
  const T* queries;
  int64_t query_stride, result_start;
  KeyRows<T> keys, values;
  const int32_t* page_numbers;
  int past;
  bool stores_cache;  // one head of each group does
  struct Scores {
    const float* data;
    int64_t row, column;
  } bias, gate;

  // Lanes share the work, as each field costs a load from the table. A barrier must follow.
  __device__ void bind(const AttentionJob& job, SizeTable sizes, const HeadTask& task) {
    const auto at = [&](Size size) { return sizes.at(size, task.sequence); };
    const int group = job.heads / job.kv_heads, kv_head = task.head / group;
    const int role = threadIdx.x;
    if (role < AttentionJob::kRoles) {
      const bool shared = role == AttentionJob::kKey || role == AttentionJob::kValue;
      const OperandStrides<Size>& given = job.strides[role];
      const OperandStrides<int64_t> strides{at(given.offset), at(given.batch), at(given.head),
                                            at(given.row), at(given.column)};
      const int64_t start =
          at(job.operands[role].start) + strides.at(task.batch, shared ? kv_head : task.head, 0);
      const void* data = job.operands[role].data;
      if (role == AttentionJob::kQuery) {
        queries = static_cast<const T*>(data) + start;
        query_stride = strides.row;
      } else if (shared) {
        const bool is_key = role == AttentionJob::kKey;
        const int width = is_key ? job.head_size : job.value_size;
        const int64_t rows = int64_t{job.kv_heads} * PagedCache::kPage;
        const int64_t inside =
            (is_key ? 0 : rows * job.head_size) + kv_head * PagedCache::kPage * width;
        T* pages = static_cast<T*>(job.cache.pages);
        (is_key ? keys : values) = {static_cast<const T*>(data) + start, strides.row,
                                    pages == nullptr ? nullptr : pages + inside,
                                    rows * (job.head_size + job.value_size), width};
      } else {
        (role == AttentionJob::kBias ? bias : gate) = {
            data == nullptr ? nullptr : static_cast<const float*>(data) + start, strides.row,
            strides.column};
      }
    }
    if (threadIdx.x != blockDim.x - 1) return;
    problem.heads = job.heads;
    problem.value_size = job.value_size;
    problem.queries = at(job.queries);
    problem.keys = at(job.keys);
    problem.band_low = at(job.band_low);
    problem.band_high = at(job.band_high);
    result_start = at(job.result.start) + problem.result_at(task.batch, task.head, 0);
    const bool cached = job.cache.pages != nullptr;
    page_numbers = job.cache.page_numbers + int64_t{task.sequence} * job.cache.pages_per_sequence;
    past = cached ? problem.keys - problem.queries : 0;
    stores_cache = cached && task.head % group == 0;
  }

  __device__ T* paged_row(const KeyRows<T>& rows, unsigned key) const {
    return rows.paged + page_numbers[key / PagedCache::kPage] * rows.page_stride +
           key % PagedCache::kPage * rows.width;
  }
  // New positions are read from the operand, so no block waits for another to store them.
  __device__ const T* row(const KeyRows<T>& rows, int key) const {
    return key < past ? paged_row(rows, key) : rows.fresh + (key - past) * rows.fresh_stride;
  }
  __device__ int64_t result_at(int query) const {
    return result_start + problem.result_at(0, 0, query);
  }

  // With no keys at all, the result is an empty sum.
  __device__ float inverse_of(float total) const { return problem.keys == 0 ? 0 : 1 / total; }

  // The input of the softmax. Keys outside the band count only with `all_keys`.
  __device__ float score(const ScoreRule& rule, float dot, int query, int key,
                         bool all_keys) const {
    const bool in_band = problem.in_band(query, key);
    if (query >= problem.queries || key >= problem.keys || !(in_band || all_keys)) return -INFINITY;
    const auto read = [&](const Scores& scores, float otherwise) {
      return scores.data == nullptr ? otherwise
                                    : scores.data[query * scores.row + key * scores.column];
    };
    return rule.masked(rule.scaled(dot), in_band, read(gate, 1), read(bias, 0));
  }
};

// In shared memory, where nothing may be constructed.
template <class T>
__device__ Head<T>& head_of_block() {
  __shared__ int64_t storage[sizeof(Head<T>) / sizeof(int64_t)];
  return *reinterpret_cast<Head<T>*>(storage);
}

// What scores are measured from, so that a row with no visible key yet gives weights of zero.
__device__ inline float softmax_origin(float peak) { return peak == -INFINITY ? 0 : peak; }

__device__ inline float normalised(const ScoreRule& rule, float weighted, float inverse_total) {
  // The total is 0 or NaN in a row without a softmax, and at least 1 in any other.
  return rule.zero_empty_rows && !(inverse_total < INFINITY) ? 0 : weighted * inverse_total;
}

}  // namespace ingot::cuda
