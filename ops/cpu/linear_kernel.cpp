// Cuts linear layers into tiles.
#include <algorithm>
#include <format>
#include <ranges>

#include "ops/cpu/instruction_set.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/linear_layer.h"
#include "ops/cpu/weight_store.h"
#include "ops/cpu/workspace.h"
#include "runtime/reference.h"

namespace ingot::cpu {
namespace {

// A static operand holds the rows of just one sequence.
bool takes_all_rows(Value layer) {
  const MatMul& op = *layer->as<MatMul>();
  return !layer->inputs[0]->is_static &&
         !(op.has_residual && layer->inputs[op.residual_input()]->is_static);
}

// What a layer's two kernels agree on. Narrow rows pass between them in the frame's handover.
class LinearKernel : public Kernel {
 public:
  LinearKernel(Value given, std::shared_ptr<const LinearLayer> layer)
      : Kernel(given),
        layer_(std::move(layer)),
        weights_(layer_->weights()),
        joins_(takes_all_rows(given)) {
    const MatMul& op = *node->as<MatMul>();
    if (op.has_residual) residual_ = node->inputs[op.residual_input()];
  }

  bool joins_sequences() const final { return joins_; }

 protected:
  int64_t rows(const Frame& frame, size_t sequence) const {
    return count(frame, sequence) / weights_.panels.width;
  }
  int64_t all_rows(const Frame& frame) const {
    return frame.layout.total(node) / weights_.panels.width;
  }
  float* input(const Frame& frame, size_t sequence, int64_t row) const {
    return frame.at<float>(node->inputs[0], sequence) + row * weights_.depth;
  }
  EncodedRows encoded(const Frame& frame, size_t sequence, int64_t row) const {
    if (weights_.arithmetic == Arithmetic::f32)
      return {input(frame, sequence, row), weights_.depth};
    return layer_->encoded_in(frame.handover, all_rows(frame))
        .from(frame.layout.offset(node, sequence) / weights_.panels.width + row);
  }

  std::shared_ptr<const LinearLayer> layer_;
  const PackedWeights& weights_;
  bool joins_;
  Value residual_ = nullptr;
};

class EncodeRows final : public LinearKernel {
 public:
  EncodeRows(const Request& request, std::shared_ptr<const LinearLayer> layer)
      : LinearKernel(request.node, std::move(layer)), text_length_(request.text_length) {}

  Demand plan(const Frame& frame, size_t sequence) const override {
    if (const auto& refinement = layer_->refinement();
        refinement &&
        std::ranges::any_of(sequences(frame), [&](size_t each) { return is_short(frame, each); })) {
      refinement->prepare();
    }
    const int64_t count = rows(frame, sequence);
    return {streaming_tiles(count * weights_.depth, count), layer_->scratch_bytes(0),
            layer_->encoded_bytes(all_rows(frame))};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Interval own = share_of(rows(frame, tile.sequence), tile);
    const EncodedRows to = encoded(frame, tile.sequence, own.begin);
    if (to.refined) mark_short_texts(frame, own, to.refined);
    layer_->encode(input(frame, tile.sequence, own.begin), own.size(), to, tile.scratch);
  }

 private:
  // One token's error can dominate such a text's result. The codes are coarser without VNNI.
  static int64_t longest_short_text() { return instruction_set().vnni ? 10 : 16; }

  static std::ranges::iota_view<size_t, size_t> sequences(const Frame& frame) {
    return {0, frame.sequences.size()};
  }
  // The probe's words would have every model pack its remainders.
  bool is_short(const Frame& frame, size_t sequence) const {
    return text_length_ && !CpuWorkspace::of(frame).probes &&
           text_length_->evaluate(frame.bindings(sequence)) <= longest_short_text();
  }
  // `own` counts through the whole batch, since only layers that join sequences are in i8.
  void mark_short_texts(const Frame& frame, Interval own, Refined* marks) const {
    const auto end_of = [&](size_t sequence) {
      return (frame.layout.offset(node, sequence) + frame.layout.count(node, sequence)) /
             weights_.panels.width;
    };
    const auto all = sequences(frame);
    size_t sequence = *std::ranges::upper_bound(all, own.begin, {}, end_of);
    for (int64_t row = own.begin; row < own.end; ++sequence) {
      const int64_t count = std::min(end_of(sequence), own.end) - row;
      marks = std::fill_n(marks, count, is_short(frame, sequence) ? Refined::both : Refined::none);
      row += count;
    }
  }

  const Dim* text_length_;
};

// A tile is a block of rows by a run of panels. A thread's consecutive tiles share their rows,
// which stay in its level 2 cache, while the weights stream past in the order of their memory.
class MultiplyRows final : public LinearKernel {
 public:
  using LinearKernel::LinearKernel;

  Demand plan(const Frame& frame, size_t sequence) const override {
    if (rows(frame, sequence) == 0) return {};
    const Tiling tiling = tiling_of(frame, sequence);
    return {tiling.row_blocks * tiling.panel_runs,
            layer_->scratch_bytes(std::min(tiling.rows, kMaxBlockRows)), 0,
            joins_ && tiling.rows <= kMostStreamingRows};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Tiling tiling = tiling_of(frame, tile.sequence);
    const Interval own = share_of(tiling.rows, tile.index / tiling.panel_runs, tiling.row_blocks);
    const Interval panels =
        share_of(weights_.panels.count, tile.index % tiling.panel_runs, tiling.panel_runs);
    const int64_t start = own.begin * weights_.panels.width;
    const LinearLayer::Block block{
        own.size(), encoded(frame, tile.sequence, own.begin),
        residual_ ? frame.at<float>(residual_, tile.sequence) + start : nullptr,
        frame.at<float>(node, tile.sequence) + start, tile.scratch};
    layer_->multiply(block, panels);
  }

  std::span<const std::byte> stream_from(const Frame& frame, int64_t tile) const override {
    const int64_t runs = tiling_of(frame, 0).panel_runs;
    const int64_t panels = weights_.panels.count;
    return std::as_bytes(std::span(weights_.panel(share_of(panels, tile % runs, runs).begin),
                                   weights_.panel(panels)));
  }

 private:
  static constexpr int64_t kMaxBlockRows = 256;
  static constexpr int64_t kFewestOwnRows = 24;
  static constexpr int64_t kMostStreamingRows = 32;

  struct Tiling {
    int64_t rows, row_blocks, panel_runs;
  };

  Tiling tiling_of(const Frame& frame, size_t sequence) const {
    constexpr int64_t kBlockWords = 96 << 10;
    constexpr int64_t kTileProducts = 1 << 18;  // a few microseconds' worth
    const int64_t count = rows(frame, sequence);
    const int64_t panels = weights_.panels.count;
    const int64_t block_rows =
        std::clamp<int64_t>(kBlockWords / weights_.words, 128, kMaxBlockRows);
    // A narrow layer has too few panels to keep every thread busy.
    int64_t blocks = std::max(divide_up(count, block_rows),
                              std::min(frame.threads / panels, divide_up(count, kStripRows)));
    // In i8, rows that pass between cores cost more than weights that every core reads.
    if (weights_.arithmetic == Arithmetic::i8 && count >= kFewestOwnRows * frame.threads) {
      blocks = round_up(blocks, frame.threads);
    }
    const int64_t panel_products =
        std::max(count / blocks, kStripRows) * weights_.words * weights_.panels.columns;
    return {count, blocks, divide_up(panels, divide_up(kTileProducts, panel_products))};
  }
};

}  // namespace

Choice choose_linear(const Request& request) {
  const Value node = request.node;
  const MatMul& op = *node->as<MatMul>();
  // The probe shows only what is computed from its input.
  const bool probed = request.precision != Precision::fast || takes_all_rows(node);
  const auto weights =
      request.weights.get(node, probed ? request.precision : Precision::high, request.probe);
  const Tensor bias = op.has_bias ? evaluate_static(node->inputs[MatMul::kBiasInput]) : Tensor{};
  const auto pack_remainders = [&store = request.weights, node, &codes = *weights] {
    return store.remainders_of(node, codes);
  };
  const auto layer = std::make_shared<const LinearLayer>(
      op, weights, op.has_bias ? &bias : nullptr, pack_remainders, request.text_length != nullptr);
  const std::string name =
      std::format("packed {}{}", name_of(weights->arithmetic),
                  std::isfinite(weights->refined_above.both) ? ", large rows refined" : "");
  Choice choice = weights->arithmetic == Arithmetic::f32
                      ? Choice::of(name, MultiplyRows(node, layer))
                      : Choice::of(name, EncodeRows(request, layer), MultiplyRows(node, layer));
  choice.packs_weights = true;
  choice.starts_by_rows = weights->arithmetic != Arithmetic::f32;
  return choice;
}

}  // namespace ingot::cpu
