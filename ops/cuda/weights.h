// A model's static values in device memory, each uploaded once and shared by its programs.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "ops/cuda/nvidia/device.h"
#include "runtime/graph.h"

namespace ingot::cuda {

class Weights {
 public:
  using Handle = std::shared_ptr<const Memory>;

  // As it is.
  Handle plain(Value value);
  // An f32 matrix [depth, outputs] or vector [outputs], as Packing lays it out.
  // Null if some element is too large for `type`.
  Handle packed(Value value, DType type);
  // Frees what no program holds.
  void drop_unused();

 private:
  Memory upload(Value value) const;

  Stream stream_;
  std::map<std::pair<uint64_t, std::optional<DType>>, Handle> by_fingerprint_;
};

}  // namespace ingot::cuda
