// The file behind a mapped tensor.
#pragma once

#include "runtime/os/mapped_file.h"
#include "runtime/tensor.h"

namespace ingot {

// Null unless the tensor is mapped, in which case its owner is the file.
inline const MappedFile* file_of(const Tensor& tensor) {
  return tensor.mapped ? static_cast<const MappedFile*>(tensor.owner.get()) : nullptr;
}

}  // namespace ingot
