// How kernels find their tensors and sizes. Shared by the host and the device.
#pragma once

#include <cstdint>

#include "ops/element_functions.h"
#include "runtime/tensor.h"

struct CUstream_st;

namespace ingot::cuda {

// A size that may differ between sequences: a multiple of one column of the SizeTable.
// Column 0 holds ones, so `Size{n}` is a constant.
struct Size {
  int64_t multiple = 0;
  int column = 0;
};

// In device memory, so that one recorded launch serves many lengths. It has a row for each
// sequence, and then rows for the padding that fills the batch's bucket, whose sizes are all zero.
struct SizeTable {
  const int64_t* entries;
  int columns;

  INGOT_HOST_DEVICE int64_t at(Size size, int64_t sequence) const {
    return entries[sequence * columns + size.column] * size.multiple;
  }
};

// A value in device memory. `data` is null for an optional operand that is absent.
struct Operand {
  void* data = nullptr;
  DType type = DType::f32;
  Size start;  // of each sequence's part, in elements
};

// Where kernels are launched, and on what batch.
struct Queue {
  CUstream_st* stream;
  SizeTable sizes;
  int64_t sequences;  // with the padding
  int multiprocessors;
  bool overlaps_kernels;     // a kernel may start before the last one ends: see await_inputs
  mutable bool may_overlap;  // the next kernel, that is; each launch sets it
};

// Where kernels report an index that is outside its axis. All zero until then.
struct IndexFault {
  int node_plus_one;
  int64_t index, size;
};

// The elements that a thread moves at once: 16 bytes of f16.
inline constexpr int kChunk = 8;
inline constexpr int kWarp = 32;

INGOT_HOST_DEVICE constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
INGOT_HOST_DEVICE constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }
template <class T>
INGOT_HOST_DEVICE constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
INGOT_HOST_DEVICE constexpr T greater(T a, T b) {
  return a > b ? a : b;
}

}  // namespace ingot::cuda
