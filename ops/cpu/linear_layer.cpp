// Encodes a layer's rows, and takes them through a panel in strips.
#include "ops/cpu/linear_layer.h"

namespace ingot::cpu {
namespace {

int64_t encoded_words(const PackedWeights& weights) {
  const bool corrected =
      weights.arithmetic == Arithmetic::i8 && weights.balance.of_activations().in_runs;
  return weights.words + (corrected ? weights.words / ShortSums::kRun : 0);
}

}  // namespace

LinearLayer::LinearLayer(const MatMul& op, std::shared_ptr<const PackedWeights> weights,
                         const Tensor* bias)
    : op_(op),
      owned_weights_(std::move(weights)),
      weights_(*owned_weights_),
      // An odd number of cache lines, so that a strip's rows fall in different sets.
      encoded_stride_((divide_up(encoded_words(weights_), kLineWords) | 1) * kLineWords),
      scales_(weights_.scales),
      biases_(weights_.biases) {
  for (float& scale : scales_) scale *= op.scale;
  for (float& value : biases_) value *= op.scale;
  for (int64_t panel = 0; bias && panel < weights_.panels.count; ++panel) {
    weights_.panels.for_each_run(panel, [&](Interval run, int64_t place) {
      for (int64_t i = run.begin; i < run.end; ++i) biases_[place++] += bias->get<double>(i);
    });
  }
}

size_t LinearLayer::scratch_bytes(int64_t rows) const {
  return std::max(rows * weights_.panels.columns, Rotation::padded(weights_.depth)) * sizeof(Word);
}

size_t LinearLayer::encoded_bytes(int64_t rows) const {
  return rows * (encoded_stride_ + 2) * sizeof(Word);
}

EncodedRows LinearLayer::encoded_in(std::byte* memory, int64_t rows) const {
  auto* words = reinterpret_cast<Word*>(memory);
  float* scales = words + rows * encoded_stride_;
  return {words, encoded_stride_, scales, scales + rows};
}

void LinearLayer::encode(const float* input, int64_t rows, const EncodedRows& to,
                         std::byte* scratch) const {
  const int64_t depth = weights_.depth;
  if (weights_.arithmetic == Arithmetic::i16) {
    return routines().encode_i16({input, rows, depth, depth}, to.words, to.stride, to.scales);
  }
  const Rotation rotation = weights_.balance.of_activations();
  for (int64_t row = 0; row < rows; ++row) {
    const RowTerms terms = routines().encode_i8(
        rotation, input + row * depth, reinterpret_cast<float*>(scratch), to.from(row).words);
    to.scales[row] = terms.scale;
    to.biases[row] = terms.shared * op_.scale;
  }
}

// The panel is taken in slabs that fit the cache. While one is in use, the next is fetched.
void LinearLayer::multiply(const Block& block, int64_t panel) const {
  constexpr int64_t kSlabWords = 48 << 10;
  constexpr int64_t kRun = ShortSums::kRun;
  const int64_t columns = weights_.panels.columns;
  const int64_t slabs = divide_up(weights_.words * columns, kSlabWords);
  const int64_t strips = divide_up(block.rows, kStripRows);
  const int64_t fetch_step =
      std::min<int64_t>(divide_up(columns * sizeof(Word), strips),
                        (block.rows / strips < kStripRows ? 2 : 1) * kCacheLine);
  const Multiply product = routines().multiply[static_cast<size_t>(weights_.arithmetic)];
  fetch_column_terms(panel);
  for (int64_t slab = 0; slab < slabs; ++slab) {
    const Interval runs = share_of(divide_up(weights_.words, kRun), slab, slabs);
    const Interval depth{runs.begin * kRun, std::min(runs.end * kRun, weights_.words)};
    const Word* start = weights_.panel(panel) + depth.begin * columns;
    const auto* next_slab = reinterpret_cast<const std::byte*>(start + depth.size() * columns);
    for (int64_t strip = 0; strip < strips; ++strip) {
      const Interval own = share_of(block.rows, strip, strips);
      Word* sums = reinterpret_cast<Word*>(block.scratch) + (slabs == 1 ? 0 : own.begin * columns);
      if (slab == slabs - 1) fetch_results(block, own, panel);
      product({.rows = own.size(),
               .columns = columns,
               .depth = depth.size(),
               .a = block.input.from(own.begin).words + depth.begin,
               .a_stride = block.input.stride,
               .b = start,
               .b_stride = columns,
               .sums = sums,
               .sums_stride = columns,
               .accumulate = slab > 0,
               .upcoming = next_slab + strip * depth.size() * fetch_step,
               .upcoming_step = fetch_step,
               .corrections = weights_.words + runs.begin - depth.begin,
               .streams = strips == 1});
      if (slab == slabs - 1) finish_strip(block, own, panel, sums);
    }
  }
}

void LinearLayer::fetch_column_terms(int64_t panel) const {
  const int64_t columns = weights_.panels.columns;
  for (int64_t at = panel * columns; at < (panel + 1) * columns; at += kLineWords) {
    __builtin_prefetch(&scales_[at]);
    __builtin_prefetch(&biases_[at]);
    __builtin_prefetch(&weights_.offsets[at]);
  }
}

// These arrive while the product runs. The processor cannot foresee such short, scattered runs.
void LinearLayer::fetch_results(const Block& block, Interval rows, int64_t panel) const {
  const int64_t width = weights_.panels.width;
  const Interval results = weights_.panels.results(panel);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t at = row * width + results.begin; at < row * width + results.end;
         at += kLineWords) {
      __builtin_prefetch(block.result + at, 1);
      if (block.residual) __builtin_prefetch(block.residual + at);
    }
  }
}

void LinearLayer::finish_strip(const Block& block, Interval rows, int64_t panel,
                               const Word* sums) const {
  const Panels& panels = weights_.panels;
  const Interval results = panels.results(panel);
  const int64_t start = rows.begin * panels.width + results.begin;
  const int64_t place = panel * panels.columns;
  const EncodedRows input = block.input.from(rows.begin);
  routines().finish({.arithmetic = weights_.arithmetic,
                     .activation = op_.activation,
                     .gated = op_.gated,
                     .rows = rows.size(),
                     .columns = results.size(),
                     .sums = sums,
                     .row_scales = input.scales,
                     .row_biases = input.biases,
                     .column_scales = &scales_[place],
                     .biases = &biases_[place],
                     .offsets = &weights_.offsets[place],
                     .residual = block.residual ? block.residual + start : nullptr,
                     .result = block.result + start,
                     .stride = panels.width});
}

Tensor multiply_once(const Rows& rows, const WeightMatrix& matrix, const Encoding& encoding) {
  PagePool pool;
  const LinearLayer layer({}, std::make_shared<PackedWeights>(matrix, false, encoding, pool, 1),
                          nullptr);
  const Tensor result = Tensor::zeros(DType::f32, {rows.count, matrix.columns()});
  AlignedFloats encoded(layer.encoded_bytes(rows.count) / sizeof(Word));
  AlignedFloats scratch(layer.scratch_bytes(rows.count) / sizeof(Word));
  const auto bytes = [](AlignedFloats& memory) {
    return reinterpret_cast<std::byte*>(memory.data());
  };
  const LinearLayer::Block block{rows.count, layer.encoded_in(bytes(encoded), rows.count), nullptr,
                                 result.as<float>(), bytes(scratch)};
  layer.encode(rows.data, rows.count, block.input, block.scratch);
  for (int64_t panel = 0; panel < layer.weights().panels.count; ++panel)
    layer.multiply(block, panel);
  return result;
}

}  // namespace ingot::cpu
