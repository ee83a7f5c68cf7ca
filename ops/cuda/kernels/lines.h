// Kernels that work along one axis: Reduce, Scan and Softmax.
#pragma once

#include "ops/cuda/kernels/operand.h"

namespace ingot::cuda {

// The input is [outer, length, inner]. A team of threads takes each line.
struct Lines {
  // clang-format off
  enum class Job : uint8_t {
    sum, mean, product, min, max, arg_min, arg_max, scan, softmax, log_softmax
  };
  // clang-format on

  Job job;
  bool exclusive = false, reverse = false;  // of a scan
  bool contiguous;                          // `inner` is always 1
  int64_t of_no_integers = 0;               // what min or max gives for an empty line
  Operand input, result;
  Size outer, length, inner;
  int team = 1;  // `launch` sets it
};

void launch(const Queue& queue, Lines lines, int64_t most_lines, int64_t longest);

}  // namespace ingot::cuda
