// Attention on tensor cores: a block takes 64 queries of one head through the keys, 64 at a time.
#include "ops/cuda/kernels/attention.cuh"

namespace ingot::cuda {
namespace {

constexpr int kWarps = 4, kThreads = kWarps * kWarp;
constexpr int kQueries = 16 * kWarps, kKeys = 64;
constexpr float kLog2E = 1.44269504F;

// Heads are padded with zeros to kWidth. The extra chunk spreads a column over the banks.
template <int kWidth>
struct Stage {
  __half keys[kKeys][kWidth + kChunk], values[kKeys][kWidth + kChunk];
};

template <int kWidth>
__device__ void start_tile(__half (&tile)[kKeys][kWidth + kChunk], const Head<__half>& head,
                           const KeyRows<__half>& rows, int first_key) {
  constexpr int kChunks = kWidth / kChunk, kRowsAtOnce = kThreads / kChunks;
  const int column = threadIdx.x % kChunks * kChunk;
  const int end = column < rows.width ? head.problem.keys : 0;
#pragma unroll
  for (int i = 0; i < kKeys / kRowsAtOnce; ++i) {
    const int row = i * kRowsAtOnce + threadIdx.x / kChunks;
    const bool present = first_key + row < end;
    start_copy(&tile[row][column], present ? head.row(rows, first_key + row) + column : rows.fresh,
               present);
  }
}

__device__ void store_in_cache(const Head<__half>& head, const KeyRows<__half>& rows, int first,
                               int count) {
  const int chunks = rows.width / kChunk;
  for (int i = threadIdx.x; i < count * chunks; i += kThreads) {
    const int key = head.past + first + i / chunks, column = i % chunks * kChunk;
    *reinterpret_cast<uint4*>(head.paged_row(rows, key) + column) =
        *reinterpret_cast<const uint4*>(head.row(rows, key) + column);
  }
}

// A warp's 16 queries. Each lane holds parts of two: g and g + 8.
template <int kWidth>
struct WarpRows {
  uint32_t queries[kWidth / 16][4];
  float weighted[kWidth / 8][4];
  float peak[2], total[2];  // `total` is this lane's part

  __device__ void load_queries(const Head<__half>& head, int query, int head_size) {
#pragma unroll
    for (int i = 0; i < kWidth / 4; ++i) {
      const int row = query + i % 2 * 8, column = i / 2 * 8 + threadIdx.x % 4 * 2;
      queries[i / 4][i % 4] =
          row < head.problem.queries && column < head_size
              ? *reinterpret_cast<const uint32_t*>(head.queries + row * head.query_stride + column)
              : 0;
    }
  }

  __device__ void clear() {
#pragma unroll
    for (int i = 0; i < kWidth / 2; ++i) weighted[i / 4][i % 4] = 0;
    peak[0] = peak[1] = -INFINITY;
    total[0] = total[1] = 0;
  }

  __device__ void find_dots(const Stage<kWidth>& stage, float (&dots)[kKeys / 8][4]) const {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int level = 0; level < kWidth / 32; ++level) {
#pragma unroll
      for (int tile = 0; tile < kKeys / 8; ++tile) {
        uint32_t keys[4];
        load_matrices(keys, &stage.keys[tile * 8 + lane % 8][level * 32 + lane / 8 * 8]);
        multiply_add(dots[tile], queries[level * 2], keys[0], keys[1]);
        multiply_add(dots[tile], queries[level * 2 + 1], keys[2], keys[3]);
      }
    }
  }

  // One step of the running softmax.
  __device__ void absorb(const Stage<kWidth>& stage, float (&scores)[kKeys / 8][4]) {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      float highest = peak[side];
#pragma unroll
      for (const auto& tile : scores)
        highest = fmaxf(highest, fmaxf(tile[side * 2], tile[side * 2 + 1]));
      highest = max_of_lanes(highest, 4);
      const float origin = softmax_origin(highest);
      const float decay = fast_exp2((peak[side] - origin) * kLog2E);
      peak[side] = highest;
      total[side] *= decay;
#pragma unroll
      for (int i = 0; i < kWidth / 4; ++i) weighted[i / 2][side * 2 + i % 2] *= decay;
#pragma unroll
      for (int i = 0; i < kKeys / 4; ++i) {
        float& score = scores[i / 2][side * 2 + i % 2];
        score = fast_exp2((score - origin) * kLog2E);
        total[side] += score;
      }
    }
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int level = 0; level < kKeys / 16; ++level) {
      const float (&left)[4] = scores[level * 2];
      const float (&right)[4] = scores[level * 2 + 1];
      const uint32_t weights[4] = {pack_halves(left[0], left[1]), pack_halves(left[2], left[3]),
                                   pack_halves(right[0], right[1]),
                                   pack_halves(right[2], right[3])};
#pragma unroll
      for (int tile = 0; tile < kWidth / 16; ++tile) {
        uint32_t values[4];
        load_transposed_matrices(values,
                                 &stage.values[level * 16 + lane % 16][tile * 16 + lane / 16 * 8]);
        multiply_add(weighted[tile * 2], weights, values[0], values[1]);
        multiply_add(weighted[tile * 2 + 1], weights, values[2], values[3]);
      }
    }
  }

  __device__ void write(const AttentionJob& job, const Head<__half>& head, int query) const {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const float inverse = head.inverse_of(sum_of_lanes(total[side], 4));
      if (query + side * 8 >= head.problem.queries) continue;
      const int64_t start = head.result_at(query + side * 8);
#pragma unroll
      for (int tile = 0; tile < kWidth / 8; ++tile) {
        const int column = tile * 8 + threadIdx.x % 4 * 2;
        if (column >= job.value_size) continue;
        const float2 pair{normalised(job.rule, weighted[tile][side * 2], inverse),
                          normalised(job.rule, weighted[tile][side * 2 + 1], inverse)};
        if (job.result.type == DType::f16) {
          static_cast<uint32_t*>(job.result.data)[(start + column) / 2] =
              pack_halves(pair.x, pair.y);
        } else {
          static_cast<float2*>(job.result.data)[(start + column) / 2] = pair;
        }
      }
    }
  }
};

// Turns a lane's dot products into scores. kPlain means no bias, gate or cap.
template <bool kPlain>
__device__ void apply_rule(const ScoreRule& rule, const Head<__half>& head, int query,
                           int first_key, bool all_keys, float (&scores)[kKeys / 8][4]) {
  const int warp_query = query - threadIdx.x % kWarp / 4;
  if (kPlain && head.problem.first_key(warp_query + 15) <= first_key &&
      first_key + kKeys <= head.problem.end_key(warp_query)) {
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i) scores[i / 4][i % 4] *= rule.scale;
    return;
  }
  const int own_key = first_key + threadIdx.x % 4 * 2;
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const int row = query + side * 8;
    const auto from_own = [&](int64_t key) {
      return static_cast<int>(lesser<int64_t>(greater<int64_t>(key - own_key, 0), kKeys));
    };
    const int begin = from_own(head.problem.first_key(row)),
              end = from_own(head.problem.end_key(row));
    const int outside_end = all_keys ? from_own(head.problem.keys) : 0;
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
      const int key = i / 2 * 8 + i % 2;
      float& score = scores[i / 2][side * 2 + i % 2];
      if constexpr (kPlain) {
        const bool in_band = key >= begin && key < end;
        score = in_band || key < outside_end ? rule.masked(score * rule.scale, in_band, 1, 0)
                                             : -INFINITY;
      } else {
        score = head.score(rule, score, row, own_key + key, all_keys);
      }
    }
  }
}

template <int kWidth, bool kPlain>
__global__ void __launch_bounds__(kThreads, kWidth <= 64 && kPlain ? 3 : 2)
    attend_in_tiles(const __grid_constant__ AttentionJob job, SizeTable sizes) {
  Head<__half>& head = head_of_block<__half>();
  auto* stages = static_cast<Stage<kWidth>*>(dynamic_shared_memory());
  const HeadTask task(job, blockIdx.x);
  const int first_query = task.query_block * kQueries;
  const int query_count =
      lesser<int64_t>(sizes.at(job.queries, task.sequence) - first_query, kQueries);
  const bool idle = query_count <= 0 || task.batch >= sizes.at(job.batch, task.sequence);
  if (!idle) head.bind(job, sizes, task);
  take_turn();
  if (idle) return;
  __syncthreads();

  const int warp_query = first_query + threadIdx.x / kWarp * 16;
  const int query = warp_query + threadIdx.x % kWarp / 4;
  const bool warp_has_rows = warp_query < head.problem.queries;
  const auto start_stage = [&](int stage, int first_key) {
    start_tile<kWidth>(stages[stage].keys, head, head.keys, first_key);
    start_tile<kWidth>(stages[stage].values, head, head.values, first_key);
  };
  WarpRows<kWidth> rows;
  rows.load_queries(head, query, job.head_size);
  // A second pass, over all keys, is for the rare row that sees nothing in its band.
#pragma unroll 1
  for (bool all_keys = false;; all_keys = true) {
    const int64_t keys = head.problem.keys;
    const int begin =
        all_keys ? 0 : lesser(head.problem.first_key(first_query), keys) / kKeys * kKeys;
    const int end =
        all_keys ? keys : greater<int64_t>(head.problem.end_key(first_query + query_count - 1), 0);
    rows.clear();
    if (begin < end) start_stage(0, begin);
    for (int first_key = begin, stage = 0; first_key < end; first_key += kKeys, stage ^= 1) {
      finish_copies();
      __syncthreads();
      if (first_key + kKeys < end) start_stage(stage ^ 1, first_key + kKeys);
      if (!warp_has_rows) continue;
      float scores[kKeys / 8][4] = {};
      rows.find_dots(stages[stage], scores);
      apply_rule<kPlain>(job.rule, head, query, first_key, all_keys, scores);
      rows.absorb(stages[stage], scores);
    }
    if (all_keys || job.rule.outside == -INFINITY) break;
    const auto is_blind = [&](int row, float peak) {
      return row < head.problem.queries && job.rule.needs_outside_keys(peak);
    };
    if (!__syncthreads_or(is_blind(query, rows.peak[0]) || is_blind(query + 8, rows.peak[1])))
      break;
  }
  rows.write(job, head, query);
  if (head.stores_cache) {
    store_in_cache(head, head.keys, first_query, query_count);
    store_in_cache(head, head.values, first_query, query_count);
  }
}

template <int kWidth>
void launch_width(const Queue& queue, const AttentionJob& job) {
  const int64_t blocks = queue.sequences * job.most_batch * job.heads * job.query_blocks;
  const bool plain = job.operands[AttentionJob::kBias].data == nullptr &&
                     job.operands[AttentionJob::kGate].data == nullptr && job.rule.softcap == 0;
  launch_kernel(plain ? attend_in_tiles<kWidth, true> : attend_in_tiles<kWidth, false>, queue,
                {blocks, 1, kThreads, 2 * sizeof(Stage<kWidth>)}, job);
}

}  // namespace

void launch_tiled(const Queue& queue, AttentionJob job, const AttentionExtents& most) {
  job.most_batch = most.batch;
  job.query_blocks = divide_up(most.queries, kQueries);
  const int width = greater(job.head_size, job.value_size);
  if (width <= 32) return launch_width<32>(queue, job);
  if (width <= 64) return launch_width<64>(queue, job);
  launch_width<AttentionJob::kMaxTiledHead>(queue, job);
}

}  // namespace ingot::cuda
