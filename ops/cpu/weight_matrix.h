// Reads a static f32 matrix by columns, from the constants behind it, without copying them whole.
#pragma once

#include <vector>

#include "runtime/graph.h"
#include "runtime/kernel.h"

namespace ingot::cpu {

class WeightMatrix {
 public:
  explicit WeightMatrix(Value value);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return pieces_.back().columns.end; }
  // Writes the columns one after another, each of `depth` numbers.
  void read_columns(Interval columns, float* to) const;

 private:
  struct Piece {
    Interval columns;
    Tensor source;
    int64_t offset, row_stride, column_stride;
  };
  void add_piece(Value value);

  int64_t depth_;
  std::vector<Piece> pieces_;
};

}  // namespace ingot::cpu
