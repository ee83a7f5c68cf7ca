// Tensors that share their elements with NumPy's arrays and DLPack's.
#pragma once

#include <nanobind/ndarray.h>

#include "call.h"

namespace ingot_python {

template <class T>
using DenseArray = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

struct SharedTensor {
  // Borrows the array's memory, and keeps the array alive.
  static SharedTensor borrow(nb::handle array, const std::string& what);

  ingot::Tensor tensor;
  DenseArray<nb::ro> source{};  // none if the library owns the memory
};

}  // namespace ingot_python
