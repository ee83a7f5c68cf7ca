// Looks through Concat and View to a weight matrix's constants.
#include "ops/cpu/weight_matrix.h"

#include <algorithm>
#include <cstring>

#include "ops/cpu/arithmetic.h"
#include "ops/movement.h"
#include "runtime/reference.h"

namespace ingot::cpu {

WeightMatrix::WeightMatrix(Value value) : depth_(value->shape[0].constant_term()) {
  const auto* concat = value->as<Concat>();
  for (const Value part : concat && concat->axis == 1 ? value->inputs : Values{value}) {
    add_piece(part);
  }
}

void WeightMatrix::add_piece(Value value) {
  const int64_t first = pieces_.empty() ? 0 : columns();
  const int64_t width = value->shape[1].constant_term();
  Piece piece{
      .columns = {first, first + width}, .offset = 0, .row_stride = width, .column_stride = 1};
  if (const auto* op = value->as<ViewOp>()) {
    const auto row_stride = stride_of(op->view.axes[0]);
    const auto column_stride = stride_of(op->view.axes[1]);
    if (row_stride && column_stride) {
      piece.offset = op->view.offset.constant_term();
      piece.row_stride = row_stride->constant_term();
      piece.column_stride = column_stride->constant_term();
      value = value->inputs[0];
    }
  }
  piece.source = evaluate_static(value);
  pieces_.push_back(std::move(piece));
}

void WeightMatrix::read_columns(Interval columns, float* to) const {
  constexpr int64_t kSize = sizeof(float);
  const int64_t depth = depth_;
  for (const Piece& piece : pieces_) {
    const Interval own{std::max(columns.begin, piece.columns.begin),
                       std::min(columns.end, piece.columns.end)};
    const int64_t row_step = piece.row_stride * kSize;
    // A few rows at a time, so that a transposed read uses all of each cache line.
    const int64_t band = piece.row_stride == 1 ? depth : kLineWords;
    for (int64_t top = 0; top < depth; top += band) {
      const int64_t bottom = std::min(top + band, depth);
      for (int64_t column = own.begin; column < own.end; ++column) {
        const int64_t start = piece.offset + (column - piece.columns.begin) * piece.column_stride;
        const std::byte* from = piece.source.data + start * kSize;
        float* line = to + (column - columns.begin) * depth;
        for (int64_t row = top; row < bottom; ++row) {
          std::memcpy(line + row, from + row * row_step, kSize);
        }
      }
    }
  }
}

}  // namespace ingot::cpu
