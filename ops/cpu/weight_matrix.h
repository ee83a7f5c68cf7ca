// Reads a static f32 matrix by columns, from the constants behind it, without copying them whole.
#pragma once

#include <vector>

#include "runtime/graph.h"
#include "runtime/kernel.h"

namespace ingot::cpu {

class WeightMatrix {
 public:
  // About how much of a matrix to read before `release`.
  static constexpr int64_t kResidentNumbers = 4 << 20;

  explicit WeightMatrix(Value value);
  // The transpose of a tensor.
  static WeightMatrix of_columns(const Tensor& columns);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return pieces_.back().columns.end; }
  // Writes the columns as rows, `stride` apart.
  void read_columns(Interval columns, float* to, int64_t stride) const;
  // Gives back the mapped pages that were read.
  void release() const;

 private:
  struct Piece {
    Interval columns;
    Tensor source;
    int64_t offset, row_stride, column_stride;  // one of the strides is 1
  };
  explicit WeightMatrix(int64_t depth) : depth_(depth) {}
  void add_piece(Value value);

  Value value_ = nullptr;
  int64_t depth_;
  std::vector<Piece> pieces_;
};

}  // namespace ingot::cpu
