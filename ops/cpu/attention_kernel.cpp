// Cuts Attention into tiles, and appends new keys and values to the cache.
#include <format>

#include "ops/attention.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/simd/routines.h"
#include "ops/cpu/workspace.h"
#include "runtime/error.h"

namespace ingot::cpu {
namespace {

class AttentionKernel : public Kernel {
 public:
  AttentionKernel(Value given, Arithmetic arithmetic)
      : Kernel(given),
        op_(*given->as<Attention>()),
        format_(arithmetic, op_.head_size, op_.value_size) {}

 protected:
  AttentionTask task_of(const Frame& frame, const Tile& tile,
                        const AttentionProblem& problem) const {
    const auto input = [&](size_t index) {
      return frame.at<float>(node->inputs[index], tile.sequence);
    };
    return {.problem = problem,
            .format = format_,
            .query = input(0),
            .key = input(1),
            .value = input(2),
            .bias = op_.bias ? input(Attention::kBiasInput) : nullptr,
            .gate = op_.gate ? input(op_.gate_input()) : nullptr,
            .result = frame.at<float>(node, tile.sequence),
            .cache = op_.cache_layer ? CpuWorkspace::of(frame).cache.of_layer(*op_.cache_layer)
                                     : nullptr,
            .pages = frame.sequences[tile.sequence].pages.data(),
            .scratch = tile.scratch};
  }
  size_t scratch_bytes(int64_t rows) const {
    return AttentionScratch(format_, rows, op_.cache_layer.has_value()).size * sizeof(Word);
  }

  const Attention& op_;
  PageFormat format_;
};

// A tile is one key head's new positions.
class AppendToCache final : public AttentionKernel {
 public:
  using AttentionKernel::AttentionKernel;

  Demand plan(const Frame& frame, size_t index) const override {
    const Sequence& sequence = frame.sequences[index];
    const int64_t queries = op_.queries.evaluate(sequence.bindings);
    const int64_t keys = op_.keys.evaluate(sequence.bindings);
    if (queries == 0) return {};
    if (queries > keys || keys > std::ssize(sequence.pages) * kPageTokens) {
      fail("{} pages cannot hold {} positions, of which {} are new", sequence.pages.size(), keys,
           queries);
    }
    CpuWorkspace::of(frame).cache.reserve(*op_.cache_layer, op_.kv_heads * format_.size,
                                          sequence.pages);
    return {op_.kv_heads, scratch_bytes(0)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const AttentionProblem problem = op_.bind(frame.bindings(tile.sequence));
    AttentionTask task = task_of(frame, tile, problem);
    task.kv_head = tile.index;
    const int64_t past = problem.keys - problem.queries;
    for_each_page({past, problem.keys}, [&](int64_t page, Interval part) {
      routines().store_page(task, part, part.begin - past, task.cached_page(page));
    });
  }
};

// A tile is a block of one key head's rows.
class Attend final : public AttentionKernel {
 public:
  using AttentionKernel::AttentionKernel;

  Demand plan(const Frame& frame, size_t sequence) const override {
    if (count(frame, sequence) == 0) return {};
    const Bindings bindings = frame.bindings(sequence);
    const int64_t heads = op_.batch.evaluate(bindings) * op_.kv_heads;
    const int64_t rows = op_.queries.evaluate(bindings) * (op_.heads / op_.kv_heads);
    // Without a cache each block packs the keys again, so blocks are as large as balance allows.
    const int64_t most_rows = op_.cache_layer ? 192 : kMaxTaskRows;
    const int64_t for_balance = divide_up(4 * frame.threads, heads * std::ssize(frame.sequences));
    const int64_t blocks =
        std::max(divide_up(rows, most_rows), std::min(for_balance, divide_up(rows, 48)));
    return {heads * blocks, scratch_bytes(std::min(rows, most_rows))};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const AttentionProblem problem = op_.bind(frame.bindings(tile.sequence));
    const int64_t blocks = tile.count / (problem.batch * problem.kv_heads);
    AttentionTask task = task_of(frame, tile, problem);
    task.batch = tile.index / blocks / problem.kv_heads;
    task.kv_head = tile.index / blocks % problem.kv_heads;
    // Last rows first: under a causal mask they cost most, and cheap tiles balance best at the end.
    task.rows = share_of(problem.queries * (problem.heads / problem.kv_heads),
                         blocks - 1 - tile.index % blocks, blocks);
    routines().attend(task);
  }
};

}  // namespace

Choice choose_attention(const Request& request) {
  const Value node = request.node;
  const Arithmetic arithmetic =
      request.precision == Precision::exact ? Arithmetic::f32 : Arithmetic::i16;
  const std::string name = std::format("tiled {}", name_of(arithmetic));
  if (!node->as<Attention>()->cache_layer) return Choice::of(name, Attend(node, arithmetic));
  return Choice::of(name + ", paged cache", AppendToCache(node, arithmetic),
                    Attend(node, arithmetic));
}

}  // namespace ingot::cpu
