// Linear layers: rows times packed weights, with bias, activation, gate and residual fused.
#include <format>

#include "ops/cpu/kernels.h"
#include "ops/cpu/packed_weights.h"
#include "ops/cpu/simd/routines.h"
#include "ops/matmul.h"
#include "runtime/reference.h"

namespace ingot::cpu {
namespace {

// What a layer's two kernels agree on. Narrow rows pass between them in the frame's handover.
class LinearKernel : public Kernel {
 public:
  LinearKernel(Value given, const PackedWeights& weights)
      : Kernel(given),
        op_(*given->as<MatMul>()),
        weights_(weights),
        // An odd number of cache lines, so that a strip's rows fall in different sets.
        encoded_stride_((divide_up(weights.words, kLineWords) | 1) * kLineWords) {}

  bool joins_sequences() const final {
    return !node->inputs[0]->is_static &&
           !(op_.has_residual && node->inputs[op_.residual_input()]->is_static);
  }

 protected:
  int64_t rows(const Frame& frame, size_t sequence) const {
    return count(frame, sequence) / weights_.panels.width;
  }
  int64_t all_rows(const Frame& frame) const {
    return frame.layout.total(node) / weights_.panels.width;
  }
  int64_t first_row(const Frame& frame, size_t sequence) const {
    return frame.layout.offset(node, sequence) / weights_.panels.width;
  }
  Word* encoded(const Frame& frame, int64_t row) const {
    return reinterpret_cast<Word*>(frame.handover) + row * encoded_stride_;
  }
  RowTerms* row_terms(const Frame& frame) const {
    return reinterpret_cast<RowTerms*>(encoded(frame, all_rows(frame)));
  }

  MatMul op_;
  const PackedWeights& weights_;
  int64_t encoded_stride_;
};

class EncodeRows final : public LinearKernel {
 public:
  using LinearKernel::LinearKernel;

  Demand plan(const Frame& frame, size_t sequence) const override {
    const int64_t count = rows(frame, sequence);
    return {
        .tiles = streaming_tiles(count * weights_.depth, count),
        .handover_bytes = all_rows(frame) * (encoded_stride_ * sizeof(Word) + sizeof(RowTerms))};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Interval own = share_of(rows(frame, tile.sequence), tile);
    const float* input = frame.at<float>(node->inputs[0], tile.sequence);
    const int64_t first = first_row(frame, tile.sequence);
    RowTerms* terms = row_terms(frame);
    for (int64_t row = own.begin; row < own.end; ++row) {
      terms[first + row] = {routines().encode_i16(input + row * weights_.depth, weights_.depth,
                                                  encoded(frame, first + row))};
    }
  }
};

// A tile is a block of rows by a run of panels. A thread's consecutive tiles share their rows,
// which stay in its level 2 cache, while the weights stream past in the order of their memory.
class MultiplyRows final : public LinearKernel {
 public:
  MultiplyRows(Value given, const PackedWeights& weights)
      : LinearKernel(given, weights), scales_(weights.scales), biases_(scales_.size()) {
    for (float& scale : scales_) scale *= op_.scale;
    if (!op_.has_bias) return;
    const Tensor bias = evaluate_static(node->inputs[MatMul::kBiasInput]);
    for (int64_t panel = 0; panel < weights.panels.count; ++panel) {
      weights.panels.for_each_run(panel, [&](Interval run, int64_t place) {
        for (int64_t i = run.begin; i < run.end; ++i) biases_[place++] += bias.get<double>(i);
      });
    }
  }

  Demand plan(const Frame& frame, size_t sequence) const override {
    if (rows(frame, sequence) == 0) return {};
    const Tiling tiling = tiling_of(frame, sequence);
    return {tiling.row_blocks * tiling.panel_runs,
            divide_up(tiling.rows, tiling.row_blocks) * weights_.panels.columns * sizeof(Word)};
  }

  void run(const Frame& frame, const Tile& tile) const override {
    const Tiling tiling = tiling_of(frame, tile.sequence);
    const Interval block = share_of(tiling.rows, tile.index / tiling.panel_runs, tiling.row_blocks);
    const Interval panels =
        share_of(weights_.panels.count, tile.index % tiling.panel_runs, tiling.panel_runs);
    const Block operands = block_of(frame, tile, block);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) multiply_panel(operands, panel);
  }

 private:
  struct Tiling {
    int64_t rows, row_blocks, panel_runs;
  };
  struct Block {
    int64_t rows;
    const Word* input;
    int64_t input_stride;
    const RowTerms* terms;
    const float* residual;
    float* result;
    Word* sums;
  };

  Tiling tiling_of(const Frame& frame, size_t sequence) const {
    constexpr int64_t kBlockWords = 96 << 10;
    constexpr int64_t kTileProducts = 1 << 18;  // a few microseconds' worth
    const int64_t count = rows(frame, sequence);
    const int64_t panels = weights_.panels.count;
    const int64_t block_rows = std::clamp<int64_t>(kBlockWords / weights_.words, 128, 256);
    // A narrow layer has too few panels to keep every thread busy.
    const int64_t blocks = std::max(divide_up(count, block_rows),
                                    std::min(frame.threads / panels, divide_up(count, kStripRows)));
    const int64_t panel_products =
        std::max(count / blocks, kStripRows) * weights_.words * weights_.panels.columns;
    return {count, blocks, divide_up(panels, divide_up(kTileProducts, panel_products))};
  }

  Block block_of(const Frame& frame, const Tile& tile, Interval own) const {
    const int64_t start = own.begin * weights_.panels.width;
    Block block{.rows = own.size(),
                .result = frame.at<float>(node, tile.sequence) + start,
                .sums = reinterpret_cast<Word*>(tile.scratch)};
    if (op_.has_residual) {
      block.residual = frame.at<float>(node->inputs[op_.residual_input()], tile.sequence) + start;
    }
    if (weights_.arithmetic == Arithmetic::f32) {
      block.input = frame.at<float>(node->inputs[0], tile.sequence) + own.begin * weights_.depth;
      block.input_stride = weights_.depth;
    } else {
      const int64_t first = first_row(frame, tile.sequence) + own.begin;
      block.input = encoded(frame, first);
      block.input_stride = encoded_stride_;
      block.terms = row_terms(frame) + first;
    }
    return block;
  }

  // The panel is taken in slabs that fit the cache. While one is in use, the next is fetched.
  void multiply_panel(const Block& block, int64_t panel) const {
    constexpr int64_t kSlabWords = 32 << 10;
    const int64_t columns = weights_.panels.columns;
    const int64_t slabs = divide_up(weights_.words * columns, kSlabWords);
    const int64_t strips = divide_up(block.rows, kStripRows);
    const int64_t fetch_step =
        std::min<int64_t>(divide_up(columns * sizeof(Word), strips), kCacheLine);
    const Multiply multiply = routines().multiply[static_cast<size_t>(weights_.arithmetic)];
    for (int64_t slab = 0; slab < slabs; ++slab) {
      const Interval depth = share_of(weights_.words, slab, slabs);
      const Word* slab_start = weights_.panel(panel) + depth.begin * columns;
      const auto* next_slab =
          reinterpret_cast<const std::byte*>(slab_start + depth.size() * columns);
      for (int64_t strip = 0; strip < strips; ++strip) {
        const Interval own = share_of(block.rows, strip, strips);
        Word* sums = block.sums + (slabs == 1 ? 0 : own.begin * columns);
        multiply({.rows = own.size(),
                  .columns = columns,
                  .depth = depth.size(),
                  .a = block.input + own.begin * block.input_stride + depth.begin,
                  .a_stride = block.input_stride,
                  .b = slab_start,
                  .b_stride = columns,
                  .sums = sums,
                  .sums_stride = columns,
                  .accumulate = slab > 0,
                  .upcoming = next_slab + strip * depth.size() * fetch_step,
                  .upcoming_step = fetch_step});
        if (slab == slabs - 1) finish_strip(block, own, panel, sums);
      }
    }
  }

  void finish_strip(const Block& block, Interval own, int64_t panel, const Word* sums) const {
    const Panels& panels = weights_.panels;
    const Interval results = panels.results(panel);
    const int64_t start = own.begin * panels.width + results.begin;
    const int64_t place = panel * panels.columns;
    routines().finish({.arithmetic = weights_.arithmetic,
                       .activation = op_.activation,
                       .gated = op_.gated,
                       .rows = own.size(),
                       .columns = results.size(),
                       .sums = sums,
                       .row_terms = block.terms ? block.terms + own.begin : nullptr,
                       .column_scales = &scales_[place],
                       .biases = &biases_[place],
                       .residual = block.residual ? block.residual + start : nullptr,
                       .result = block.result + start,
                       .stride = panels.width});
  }

  std::vector<float> scales_, biases_;  // of each panel's columns
};

}  // namespace

Choice choose_linear(const Request& request) {
  const PackedWeights& weights = request.weights.get(request.node, request.precision);
  const std::string name = std::format("packed {}", name_of(weights.arithmetic));
  MultiplyRows product(request.node, weights);
  Choice choice = weights.arithmetic == Arithmetic::f32
                      ? Choice::of(name, std::move(product))
                      : Choice::of(name, EncodeRows(request.node, weights), std::move(product));
  choice.packs_weights = true;
  return choice;
}

}  // namespace ingot::cpu
