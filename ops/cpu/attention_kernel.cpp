// Runs the stages of an Attention node, each sequence as a problem of its own.
#include <format>

#include "ops/attention.h"
#include "ops/cpu/attention_tiles.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/workspace.h"
#include "runtime/error.h"

namespace ingot::cpu {
namespace {

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const Request& request, AttentionStage stage)
      : Kernel(request.node),
        op_(*node->as<Attention>()),
        precision_(request.precision),
        stage_(stage) {}

  Demand plan(const Frame& frame, size_t sequence) const override {
    if (count(frame, sequence) == 0 && stage_ != AttentionStage::append) return {};
    if (stage_ == AttentionStage::merge && !may_split(frame)) return {};
    const AttentionProblem problem = op_.bind(frame.bindings(sequence));
    const AttentionTiles tiles = tiles_of(frame, problem);
    if (stage_ == AttentionStage::append && problem.queries > 0) {
      const std::span pages = frame.sequences[sequence].pages;
      if (problem.queries > problem.keys || problem.keys > std::ssize(pages) * kPageTokens) {
        fail("{} pages cannot hold {} positions, of which {} are new", pages.size(), problem.keys,
             problem.queries);
      }
      CpuWorkspace::of(frame).cache.reserve(*op_.cache_layer, tiles.page_words(), pages);
    }
    return {tiles.count(stage_), tiles.scratch_bytes(),
            tiles.shared_bytes() == 0 ? 0 : shared_bytes_before(frame, sequence + 1)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const AttentionProblem problem = op_.bind(frame.bindings(tile.sequence));
    const AttentionOperands operands = op_.operands_of(
        problem, [&](size_t index) { return frame.at<float>(node->inputs[index], tile.sequence); },
        frame.at<float>(node, tile.sequence));
    PagedCache cache;
    if (op_.cache_layer) {
      cache = {CpuWorkspace::of(frame).cache.of_layer(*op_.cache_layer),
               frame.sequences[tile.sequence].pages.data()};
    }
    const AttentionTiles tiles = tiles_of(frame, problem);
    std::byte* shared = tiles.shared_bytes() == 0
                            ? nullptr
                            : frame.handover + shared_bytes_before(frame, tile.sequence);
    tiles.run(stage_, tile.index, {operands, cache, shared, tile.scratch});
  }

 private:
  AttentionSetting setting_of(const Frame& frame) const {
    return {precision_, op_.cache_layer.has_value(), frame.threads, std::ssize(frame.sequences)};
  }
  // A quick test, which spares most batches the planning of a stage.
  bool may_split(const Frame& frame) const {
    return pieces_for_balance({.batch = 1, .kv_heads = op_.kv_heads}, setting_of(frame)) > 1;
  }
  AttentionTiles tiles_of(const Frame& frame, const AttentionProblem& problem) const {
    const AttentionSetting setting = setting_of(frame);
    return {problem, setting, choose_backend(problem, setting)};
  }
  // Keys are split only in a batch of few sequences.
  size_t shared_bytes_before(const Frame& frame, size_t end) const {
    size_t bytes = 0;
    for (size_t sequence = 0; sequence < end; ++sequence) {
      bytes += tiles_of(frame, op_.bind(frame.bindings(sequence))).shared_bytes();
    }
    return bytes;
  }

  const Attention& op_;
  Precision precision_;
  AttentionStage stage_;
};

}  // namespace

Choice choose_attention(const Request& request) {
  const Attention& op = *request.node->as<Attention>();
  constexpr int64_t kUnbounded = AttentionProblem::kUnbounded;
  // The name is that of the arithmetic at large sizes.
  const auto large = [](const Dim& size) {
    return size.is_constant() ? size.constant_term() : INT32_MAX;
  };
  const Arithmetic arithmetic =
      choose_arithmetic({.heads = op.heads,
                         .kv_heads = op.kv_heads,
                         .queries = large(op.queries),
                         .keys = large(op.keys),
                         .has_gate = op.gate.has_value(),
                         .band_low = op.band_low ? 0 : -kUnbounded,
                         .band_high = op.band_high ? 0 : kUnbounded,
                         .rule = op.rule},
                        {.precision = request.precision, .cached = op.cache_layer.has_value()});
  Choice choice{
      std::format("tiled {}{}", name_of(arithmetic), op.cache_layer ? ", paged cache" : "")};
  for (const AttentionStage stage : kAttentionStages) {
    if (stage == AttentionStage::append && !op.cache_layer) continue;
    choice.kernels.push_back(std::make_unique<AttentionKernel>(request, stage));
  }
  return choice;
}

}  // namespace ingot::cpu
