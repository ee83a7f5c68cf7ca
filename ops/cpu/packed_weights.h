// A weight matrix in the form that the products read.
#pragma once

#include <cmath>

#include "ops/cpu/balance.h"
#include "ops/cpu/weight_matrix.h"
#include "ops/matmul.h"
#include "runtime/os/page_buffer.h"

namespace ingot::cpu {

// Which of a matrix's columns each panel holds. A gated layer's panel has the columns to activate
// in its first half, and their multipliers in its second.
struct Panels {
  Panels(int64_t matrix_columns, bool is_gated);

  // The panel's columns in the layer's result.
  Interval results(int64_t panel) const {
    return {panel * results_each, std::min(width, (panel + 1) * results_each)};
  }
  // Calls `visit` with each run of the matrix's columns, and its place among all panels' columns.
  template <class Visit>
  void for_each_run(int64_t panel, const Visit& visit) const {
    const Interval own = results(panel);
    visit(own, panel * columns);
    if (gated) visit(Interval{width + own.begin, width + own.end}, panel * columns + results_each);
  }

  bool gated;
  int64_t width;    // of the result
  int64_t columns;  // of a panel
  int64_t results_each, count;
};

// The scales above which an i8 row is refined.
struct RefinedAbove {
  float activations = INFINITY, both = INFINITY;
  bool any() const { return std::isfinite(activations) || std::isfinite(both); }
};

struct Encoding {
  Arithmetic arithmetic;
  // These are for i8.
  Balance balance;
  RefinedAbove refined_above;
  bool remainders = false;  // pack these in place of the codes

  static Encoding of_remainders(const Balance& balance) {
    return {Arithmetic::i8, balance, {}, true};
  }
};

class PackedWeights {
 public:
  PackedWeights(const WeightMatrix& matrix, const MatMul& op, Encoding encoding, PagePool& pool,
                int threads);
  // Has only room, until `contents` are filled in.
  PackedWeights(int64_t matrix_depth, int64_t matrix_columns, const MatMul& op, Encoding encoding,
                PagePool& pool);

  // All that packing works out.
  std::vector<std::span<float>> contents();

  // [words][panels.columns]
  const Word* panel(int64_t index) const { return data_ + index * words * panels.columns; }

  Arithmetic arithmetic;
  Balance balance;
  RefinedAbove refined_above;
  bool remainders;
  Panels panels;
  int64_t depth, words;  // of one column
  int64_t run;           // of words, at whose ends a product may be cut
  // For each panel's columns. An i8 sum is too large by its offset, if activations are shifted.
  AlignedFloats scales, biases;
  AlignedFloats offsets;

 private:
  void encode_columns(float* columns, int64_t count, int64_t place);
  void pack_panels(const WeightMatrix& matrix, Interval indices, int64_t step);
  void pack_panel(const WeightMatrix& matrix, int64_t index, AlignedFloats& columns);
  int64_t column_stride() const { return Rotation::padded(depth) + kLineWords; }

  std::shared_ptr<std::byte> memory_;
  Word* data_;
};

}  // namespace ingot::cpu
