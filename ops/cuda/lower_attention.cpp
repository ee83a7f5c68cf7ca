// Lowers Attention.
#include <algorithm>
#include <array>

#include "ops/attention.h"
#include "ops/cuda/planner.h"
#include "runtime/error.h"

namespace ingot::cuda {
namespace {

static_assert(PagedCache::kPage == kPageTokens);
constexpr int64_t kMaxPositions = int64_t{1} << 29;  // kernels count them in 32 bits

bool is_whole_chunks(Size size) { return size.multiple % kChunk == 0; }

struct AttentionStep {
  AttentionJob job;
  std::array<BufferId, AttentionJob::kRoles> operands;
  BufferId result;
  std::optional<int> cache_layer;
  bool can_tile;

  void operator()(const Frame& frame) const {
    AttentionJob bound = job;
    std::ranges::transform(operands, bound.operands,
                           [&](BufferId id) { return frame.operand(id); });
    bound.result = frame.operand(result);
    const BatchSizes& sizes = frame.sizes;
    const AttentionExtents most{sizes.bound(job.batch), sizes.bound(job.queries),
                                sizes.bound(job.keys)};
    if (std::max({most.batch, most.queries, most.keys}) > kMaxPositions) {
      fail("attention is over the limit of {} positions", kMaxPositions);
    }
    if (cache_layer) {
      bound.cache = {frame.workspace.cache(*cache_layer), frame.page_numbers,
                     static_cast<int>(sizes.pages_per_sequence())};
    }
    if (can_tile && most.queries > 1) return launch_tiled(frame.queue, bound, most);
    launch_by_query(frame.queue, bound, most, frame.workspace.split_scratch());
  }
};

}  // namespace

Lowered lower_attention(Planner& planner, Value node) {
  const auto* op = node->as<Attention>();
  if (op == nullptr) return {};
  const int64_t widest = std::max(op->head_size, op->value_size);
  if (widest > AttentionJob::kMaxHead || std::min({op->heads, op->head_size, op->value_size}) < 1) {
    const std::string sizes = std::format("heads outside 1 to {} channels", AttentionJob::kMaxHead);
    if (op->cache_layer) fail("there is no CUDA kernel with a cache for {}", sizes);
    throw NoKernel{sizes};
  }
  const DType type = planner.arithmetic(node) == Arithmetic::f16 ? DType::f16 : DType::f32;
  const auto limit = [&](const std::optional<Dim>& given, int64_t otherwise) {
    constexpr int64_t kMost = AttentionProblem::kUnbounded;
    if (!given) return Size{otherwise};
    return given->is_constant() ? Size{std::clamp(given->constant_term(), -kMost, kMost)}
                                : planner.size(*given);
  };
  AttentionStep step{
      .job = {.batch = planner.size(op->batch),
              .queries = planner.size(op->queries),
              .keys = planner.size(op->keys),
              .band_low = limit(op->band_low, -AttentionProblem::kUnbounded),
              .band_high = limit(op->band_high, AttentionProblem::kUnbounded),
              .heads = static_cast<int>(op->heads),
              .kv_heads = static_cast<int>(op->kv_heads),
              .head_size = static_cast<int>(op->head_size),
              .value_size = static_cast<int>(op->value_size),
              .rule = op->rule,
              .aligned = op->head_size % kChunk == 0 && op->value_size % kChunk == 0},
      .result = planner.write_either(node),
      .cache_layer = op->cache_layer};
  AttentionJob& job = step.job;
  const std::array<std::optional<Attention::Strides>, AttentionJob::kRoles> roles{
      op->query, op->key, op->value, op->bias, op->gate};
  step.operands.fill(kNoBuffer);
  for (size_t role = 0, next = 0; role < roles.size(); ++role) {
    if (!roles[role]) continue;
    const Value input = node->inputs[next++];
    const auto& [offset, batch, head, row, column] = *roles[role];
    const OperandStrides<Size> strides{planner.size(offset), planner.size(batch),
                                       planner.size(head), planner.size(row), planner.size(column)};
    job.strides[role] = strides;
    if (role >= AttentionJob::kBias) {
      step.operands[role] = planner.read(input);
      continue;
    }
    step.operands[role] = planner.read_each(input, type);
    job.aligned &= std::ranges::all_of(std::array{planner.total(input->count()), strides.offset,
                                                  strides.batch, strides.head, strides.row},
                                       is_whole_chunks);
  }
  if (op->cache_layer) {
    const size_t page = op->kv_heads * kPageTokens * (op->head_size + op->value_size);
    planner.add_cache_layer({*op->cache_layer, page * size_of(type), job.queries, job.keys});
  }
  step.can_tile = type == DType::f16 && job.aligned && widest <= AttentionJob::kMaxTiledHead;
  planner.add_step(step);
  if (step.can_tile) return "attend_in_tiles f16, or attend_by_query";
  if (type == DType::f16) return "attend_by_query f16: heads are too wide or unaligned for tiles";
  return planner.arithmetic(node) == Arithmetic::f32 ? "attend_by_query f32"
                                                     : "attend_by_query f32: f16 would overflow";
}

}  // namespace ingot::cuda
