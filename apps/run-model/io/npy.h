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

}  // namespace run_model
