// Encodes a weight matrix's columns, and interleaves them into panels.
#include "ops/cpu/packed_weights.h"

#include <bit>

#include "runtime/scheduler.h"

namespace ingot::cpu {
namespace {

// In i16, a shorter run allows finer steps, and confines a huge value's coarse ones, but costs more
// conversions. An activation has a threshold, near which it amplifies its input's error.
int64_t run_of(Arithmetic arithmetic, const MatMul& op) {
  if (arithmetic != Arithmetic::i16) return ShortSums::kRun;

  return op.activation == Activation::none ? 192 : 32;
}

}  // namespace

Panels::Panels(int64_t matrix_columns, bool is_gated)
    : gated(is_gated),
      width(gated ? matrix_columns / 2 : matrix_columns),
      columns(routines().panel_columns),
      results_each(gated ? columns / 2 : columns),
      count(divide_up(width, results_each)) {}

PackedWeights::PackedWeights(int64_t matrix_depth, int64_t matrix_columns, const MatMul& op,
                             Encoding encoding, PagePool& pool)
    : arithmetic(encoding.arithmetic),
      balance(std::move(encoding.balance)),
      refined_above(encoding.refined_above),
      remainders(encoding.remainders),
      panels(matrix_columns, op.gated),
      depth(matrix_depth),
      words(words_for(arithmetic, arithmetic == Arithmetic::i8 ? Rotation::padded(depth) : depth)),
      run(run_of(arithmetic, op)),
      scales(panels.count * panels.columns, 1),
      biases(scales.size(), balance.product_of_means()),
      offsets(scales.size()),
      memory_(pool.take(scales.size() * words * sizeof(Word))),
      data_(reinterpret_cast<Word*>(memory_.get())) {}

PackedWeights::PackedWeights(const WeightMatrix& matrix, const MatMul& op, Encoding encoding,
                             PagePool& pool, int threads)
    : PackedWeights(matrix.depth(), matrix.columns(), op, std::move(encoding), pool) {
  const int64_t parts = std::min<int64_t>(panels.count, threads);
  // Wider windows take fewer reads, but all the threads' are in memory at once.
  const int64_t step = divide_up(std::max<int64_t>(128, 1024 / parts), panels.columns);
  parallel_for(threads, parts, [&](int64_t part) {
    pack_panels(matrix, share_of(panels.count, part, parts), step);
  });
  matrix.release();
}

std::vector<std::span<float>> PackedWeights::contents() {
  std::vector<std::span<float>> parts = balance.contents();
  parts.insert(parts.end(), {{&refined_above.activations, 1},
                             {&refined_above.both, 1},
                             scales,
                             biases,
                             offsets,
                             {data_, scales.size() * words}});
  return parts;
}

void PackedWeights::pack_panels(const WeightMatrix& matrix, Interval indices, int64_t step) {
  PageBuffer room;
  AlignedFloats columns(panels.results_each * column_stride());
  for (int64_t first = indices.begin; first < indices.end; first += step) {
    const int64_t end = std::min(first + step, indices.end);
    const int64_t width = panels.results(end - 1).end - panels.results(first).begin;
    std::vector<Interval> runs;
    panels.for_each_run(first, [&](Interval part, int64_t /*place*/) {
      runs.push_back({part.begin, part.begin + width});
    });
    const WeightMatrix window = matrix.window(runs, room);
    for (int64_t index = first; index < end; ++index) pack_panel(window, index, columns);
  }
}

// In place.
void PackedWeights::encode_columns(float* columns, int64_t count, int64_t place) {
  const int64_t stride = column_stride();
  AlignedFloats scratch(2 * stride);
  if (arithmetic == Arithmetic::i16) {
    routines().encode_i16({columns, count, depth, stride}, run, {columns, stride, &scales[place]},
                          scratch.data());
  } else if (arithmetic == Arithmetic::i8) {
    std::vector<float> shared(count);
    Rotation rotation = balance.of_weights();
    rotation.remainders = remainders;
    routines().encode_i8(rotation, {columns, count, depth, stride},
                         {columns, stride, &scales[place], shared.data()}, scratch.data());
    for (int64_t i = 0; i < count; ++i) {
      scales[place + i] /= Rotation::block(depth);
      biases[place + i] += shared[i];
    }
  }
}

void PackedWeights::pack_panel(const WeightMatrix& matrix, int64_t index, AlignedFloats& columns) {
  const int64_t width = panels.columns;
  panels.for_each_run(index, [&](Interval part, int64_t place) {
    matrix.read_columns(part, columns.data(), column_stride());
    encode_columns(columns.data(), part.size(), place);
    routines().transpose(columns.data(), part.size(), words, column_stride(),
                         data_ + index * words * width + place % width, width);
  });
  if (arithmetic != Arithmetic::i8 || !balance.of_activations().shifted) return;
  const std::vector<Word> shifts(words, std::bit_cast<Word>(0x80808080));
  routines().multiply[static_cast<size_t>(arithmetic)]({.rows = 1,
                                                        .depth = words,
                                                        .a = shifts.data(),
                                                        .b = panel(index),
                                                        .sums = &offsets[index * width]});
}

}  // namespace ingot::cpu
