// The attention kernels.
#pragma once

#include "ops/attention_problem.h"
#include "ops/cuda/kernels/operand.h"

namespace ingot::cuda {

// One layer of the cache. A page is [kv_heads][kPage][head_size] keys, then values likewise.
struct PagedCache {
  static constexpr int kPage = 64;

  void* pages = nullptr;  // null without a cache
  const int32_t* page_numbers;
  int pages_per_sequence;  // the stride of `page_numbers`
};

// Q, K, V and the cache have one type, f32 or f16. The result may have either.
struct AttentionJob {
  static constexpr int kMaxTiledHead = 128, kMaxHead = kWarp * kChunk;
  enum Role { kQuery, kKey, kValue, kBias, kGate, kRoles };

  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): Operand sets its own type
  Operand operands[kRoles]{};
  OperandStrides<Size> strides[kRoles];
  Operand result;
  Size batch, queries, keys, band_low, band_high;
  int heads, kv_heads, head_size, value_size;
  ScoreRule rule;
  PagedCache cache;
  bool aligned;  // every row of Q, K, V and the result is made of whole, aligned chunks

  // The launch functions set these.
  int most_batch, query_blocks, splits;
  float* partials;
  int* arrivals;
};

// Bounds on any one sequence of the batch.
struct AttentionExtents {
  int64_t batch, queries, keys;
};

// Where the blocks that share a row meet. `arrivals` is zero between kernels.
struct SplitScratch {
  static constexpr int kBlocks = 1024;
  static constexpr int kFloatsPerBlock = AttentionJob::kMaxHead + 2;

  float partials[kBlocks * kFloatsPerBlock];
  int arrivals[kBlocks];
};

// On tensor cores. Needs f16, `aligned`, and heads of at most kMaxTiledHead.
void launch_tiled(const Queue& queue, AttentionJob job, const AttentionExtents& most);
// In f32 arithmetic, a query at a time, with the keys split between threads and blocks.
void launch_by_query(const Queue& queue, AttentionJob job, const AttentionExtents& most,
                     SplitScratch* scratch);

}  // namespace ingot::cuda
