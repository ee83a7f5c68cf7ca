// Reads a static f32 matrix by columns, from the constants behind it, without copying them whole.
#pragma once

#include <vector>

#include "runtime/graph.h"
#include "runtime/kernel.h"
#include "runtime/os/page_buffer.h"

namespace ingot::cpu {

class WeightMatrix {
 public:
  explicit WeightMatrix(Value value);
  // The transpose of a tensor.
  static WeightMatrix of_columns(const Tensor& columns);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  // The same matrix, of which only the given columns may be read. It copies into `room` those that
  // are stored in 16 bits, or in a large mapped constant that touching them would make resident.
  WeightMatrix window(std::span<const Interval> runs, PageBuffer& room) const;
  // Writes the columns as rows, `stride` apart. A value's matrix is read through a window.
  void read_columns(Interval columns, float* to, int64_t stride) const;
  // Gives back the mapped pages that were read.
  void release() const;

 private:
  struct Piece {
    Interval columns;
    Tensor source;
    int64_t offset, row_stride, column_stride;  // one of the strides is 1

    Piece narrowed_to(Interval wanted) const;
    Piece copied(int64_t depth, float* to) const;
  };
  WeightMatrix(int64_t depth, int64_t columns) : depth_(depth), columns_(columns) {}
  void add_piece(Value value);

  Value value_ = nullptr;
  int64_t depth_, columns_ = 0;
  std::vector<Piece> pieces_;
};

}  // namespace ingot::cpu
