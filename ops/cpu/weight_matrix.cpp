// Looks through Concat and View to a weight matrix's constants.
#include "ops/cpu/weight_matrix.h"

#include <algorithm>
#include <cstring>

#include "ops/cpu/simd/routines.h"
#include "ops/movement.h"
#include "runtime/reference.h"

namespace ingot::cpu {

WeightMatrix::WeightMatrix(Value value) : value_(value), depth_(value->shape[0].constant_term()) {
  const auto* concat = value->as<Concat>();
  for (const Value part : concat && concat->axis == 1 ? value->inputs : Values{value}) {
    add_piece(part);
  }
}

WeightMatrix WeightMatrix::of_columns(const Tensor& columns) {
  WeightMatrix matrix(columns.shape[1]);
  matrix.pieces_.push_back({{0, columns.shape[0]}, columns, 0, 1, columns.shape[1]});
  return matrix;
}

void WeightMatrix::add_piece(Value value) {
  const int64_t first = pieces_.empty() ? 0 : columns();
  const int64_t width = value->shape[1].constant_term();
  Piece piece{
      .columns = {first, first + width}, .offset = 0, .row_stride = width, .column_stride = 1};
  if (const auto* op = value->as<ViewOp>()) {
    const auto row_stride = stride_of(op->view.axes[0]);
    const auto column_stride = stride_of(op->view.axes[1]);
    if (row_stride && column_stride && (*row_stride == 1 || *column_stride == 1)) {
      piece.offset = op->view.offset.constant_term();
      piece.row_stride = row_stride->constant_term();
      piece.column_stride = column_stride->constant_term();
      value = value->inputs[0];
    }
  }
  piece.source = evaluate_static(value);
  pieces_.push_back(std::move(piece));
}

void WeightMatrix::read_columns(Interval columns, float* to, int64_t stride) const {
  constexpr int64_t kSize = sizeof(float);
  for (const Piece& piece : pieces_) {
    const Interval own{std::max(columns.begin, piece.columns.begin),
                       std::min(columns.end, piece.columns.end)};
    if (own.size() <= 0) continue;
    const std::byte* from =
        piece.source.data +
        (piece.offset + (own.begin - piece.columns.begin) * piece.column_stride) * kSize;
    float* first = to + (own.begin - columns.begin) * stride;
    if (piece.column_stride == 1) {
      routines().transpose(from, depth_, own.size(), piece.row_stride, first, stride);
      continue;
    }
    for (int64_t i = 0; i < own.size(); ++i) {
      std::memcpy(first + i * stride, from + i * piece.column_stride * kSize, depth_ * kSize);
    }
  }
}

void WeightMatrix::release() const {
  if (value_) release_sources(value_);
}

}  // namespace ingot::cpu
