// Encodes a weight matrix's columns, and interleaves them into panels.
#include "ops/cpu/packed_weights.h"

#include <cstring>

#include "ops/cpu/simd/routines.h"
#include "ops/cpu/weight_matrix.h"
#include "ops/matmul.h"
#include "runtime/reference.h"
#include "runtime/scheduler.h"

namespace ingot::cpu {
namespace {

void pack_panel(const WeightMatrix& matrix, int64_t panel, PackedWeights& packed, Word* to) {
  const int64_t depth = packed.depth;
  const int64_t words = packed.words;
  const int64_t stride = packed.panels.columns;
  std::vector<float> columns(packed.panels.results_each * depth);
  std::vector<Word> encoded(round_up(words, kLineWords));
  packed.panels.for_each_run(panel, [&](Interval run, int64_t place) {
    matrix.read_columns(run, columns.data());
    for (int64_t i = 0; i < run.size() && packed.arithmetic != Arithmetic::f32; ++i) {
      float* column = &columns[i * depth];
      packed.scales[place + i] = routines().encode_i16(column, depth, encoded.data());
      std::memcpy(column, encoded.data(), words * sizeof(Word));
    }
    Word* first = to + panel * words * stride + place % stride;
    for (int64_t top = 0; top < words; top += kLineWords) {
      for (int64_t i = 0; i < run.size(); ++i) {
        const Word* column = &columns[i * depth];
        for (int64_t word = top, end = std::min(top + kLineWords, words); word < end; ++word) {
          std::memcpy(first + word * stride + i, column + word, sizeof(Word));
        }
      }
    }
  });
}

}  // namespace

Panels::Panels(int64_t matrix_columns, bool is_gated)
    : gated(is_gated),
      width(gated ? matrix_columns / 2 : matrix_columns),
      columns(routines().panel_columns),
      results_each(gated ? columns / 2 : columns),
      count(divide_up(width, results_each)) {}

const PackedWeights& WeightStore::get(Value layer, Precision precision) {
  const Value weights = layer->inputs[1];
  const bool gated = layer->as<MatMul>()->gated;
  const std::tuple key(weights->fingerprint, gated, precision);
  if (const auto found = packed_.find(key); found != packed_.end()) return found->second;

  const WeightMatrix matrix(weights);
  const Arithmetic arithmetic = precision == Precision::exact ? Arithmetic::f32 : Arithmetic::i16;
  PackedWeights packed{arithmetic, Panels(matrix.columns(), gated), matrix.depth(),
                       words_for(arithmetic, matrix.depth())};
  packed.scales.assign(packed.panels.count * packed.panels.columns, 1);
  auto* data =
      reinterpret_cast<Word*>(pool_.take(packed.scales.size() * packed.words * sizeof(Word)));
  packed.data = data;
  parallel_for(threads_, packed.panels.count,
               [&](int64_t panel) { pack_panel(matrix, panel, packed, data); });
  release_sources(weights);
  return packed_.emplace(key, std::move(packed)).first->second;
}

}  // namespace ingot::cpu
