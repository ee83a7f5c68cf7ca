// NumPy's .npy format.
#pragma once

#include <functional>
#include <string>

#include <ingot/ingot.h>

namespace run_model {

// Fills some of a buffer, and gives 0 only at the end.
using ReadSome = std::function<size_t(void* data, size_t size)>;

// Takes either byte order and either axis order.
ingot::Tensor read_npy(const ReadSome& read_some);

// What goes before the elements. Its size does not depend on the first axis, so that it can be
// written again once the rows are counted. NumPy has no bfloat16.
std::string npy_header(ingot::Type type, const ingot::Shape& shape);
inline std::string npy_matrix_header(size_t rows, size_t columns) {
  return npy_header(ingot::Type::float32,
                    {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
}

}  // namespace run_model
