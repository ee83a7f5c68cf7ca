// The contents of static values that kernels read, shared by the programs that use them.
#pragma once

#include <memory>
#include <unordered_map>

#include "runtime/graph.h"

namespace ingot::cpu {

class StaticValues {
 public:
  // A mapped constant stays where it is, unless it is unaligned and `aligned` is asked for.
  std::shared_ptr<const Tensor> get(Value value, bool aligned);

 private:
  std::unordered_map<uint64_t, std::weak_ptr<const Tensor>> by_fingerprint_;
};

}  // namespace ingot::cpu
