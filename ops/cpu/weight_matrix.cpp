// Looks through Concat and View to a weight matrix's constants.
#include "ops/cpu/weight_matrix.h"

#include <algorithm>
#include <cstring>

#include "ops/cpu/simd/routines.h"
#include "ops/cpu/stored_floats.h"
#include "ops/movement.h"
#include "runtime/reference.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kSize = sizeof(float);

}  // namespace

WeightMatrix::WeightMatrix(Value value) : value_(value), depth_(value->shape[0].constant_term()) {
  const auto* concat = value->as<Concat>();
  for (const Value part : concat && concat->axis == 1 ? value->inputs : Values{value}) {
    add_piece(part);
  }
}

WeightMatrix WeightMatrix::of_columns(const Tensor& columns) {
  WeightMatrix matrix(columns.shape[1], columns.shape[0]);
  matrix.pieces_.push_back({{0, columns.shape[0]}, columns, 0, 1, columns.shape[1]});
  return matrix;
}

void WeightMatrix::add_piece(Value value) {
  const int64_t width = value->shape[1].constant_term();
  Piece piece{.columns = {columns_, columns_ + width},
              .offset = 0,
              .row_stride = width,
              .column_stride = 1};
  columns_ += width;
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
  const Tensor* stored = stored_floats(value);
  piece.source = stored ? *stored : evaluate_static(value);
  pieces_.push_back(std::move(piece));
}

WeightMatrix::Piece WeightMatrix::Piece::narrowed_to(Interval wanted) const {
  const Interval own{std::max(wanted.begin, columns.begin), std::min(wanted.end, columns.end)};
  return {own, source, offset + (own.begin - columns.begin) * column_stride, row_stride,
          column_stride};
}

WeightMatrix::Piece WeightMatrix::Piece::copied(int64_t depth, float* to) const {
  const bool by_rows = column_stride == 1;
  const int64_t lines = by_rows ? depth : columns.size();
  const int64_t length = by_rows ? columns.size() : depth;
  const int64_t step = by_rows ? row_stride : column_stride;
  const int64_t lines_each = step == length ? lines : 1;
  for (int64_t line = 0; line < lines; line += lines_each) {
    read_floats(source, offset + line * step, lines_each * length, to + line * length);
  }
  const Tensor copy{.shape = {lines, length}, .data = reinterpret_cast<std::byte*>(to)};
  return {columns, copy, 0, by_rows ? length : 1, by_rows ? 1 : length};
}

WeightMatrix WeightMatrix::window(std::span<const Interval> runs, PageBuffer& room) const {
  constexpr int64_t kMostResidentNumbers = 4 << 20;
  WeightMatrix matrix(depth_, columns_);
  int64_t wanted = 0;
  for (const Interval run : runs) wanted += run.size() * depth_;
  int64_t used = 0;
  for (const Interval run : runs) {
    for (const Piece& whole : pieces_) {
      Piece piece = whole.narrowed_to(run);
      if (piece.columns.size() <= 0) continue;
      const bool large = piece.source.mapped && piece.source.count() > kMostResidentNumbers;
      if (large || piece.source.type != DType::f32) {
        room.reserve(wanted * kSize);
        piece = piece.copied(depth_, reinterpret_cast<float*>(room.data()) + used);
        used += piece.source.count();
      }
      matrix.pieces_.push_back(std::move(piece));
    }
  }
  return matrix;
}

void WeightMatrix::read_columns(Interval columns, float* to, int64_t stride) const {
  for (const Piece& whole : pieces_) {
    const Piece piece = whole.narrowed_to(columns);
    const Interval own = piece.columns;
    if (own.size() <= 0) continue;
    const std::byte* from = piece.source.data + piece.offset * kSize;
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
