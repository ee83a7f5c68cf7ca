// One caller's stream and memory.
#pragma once

#include <map>

#include "ops/cuda/kernels/attention.h"
#include "ops/cuda/nvidia/blas.h"
#include "ops/cuda/nvidia/device.h"
#include "runtime/backend.h"

namespace ingot::cuda {

class DeviceWorkspace final : public Workspace {
 public:
  explicit DeviceWorkspace(DeviceInfo info);

  // The staging memory is pinned, and mirrors the start of the arena. Contents are not kept.
  void reserve(size_t staging_bytes, size_t arena_bytes);
  // Keeps the contents.
  void reserve_cache(int layer, size_t bytes);
  // Changes whenever memory moves, which outdates the recorded graphs.
  uint64_t generation() const { return generation_; }

  std::byte* staging() const { return staging_.data(); }
  std::byte* arena() const { return arena_.data(); }
  std::byte* cache(int layer) const { return cache_.at(layer).data(); }
  SplitScratch* split_scratch() const { return reinterpret_cast<SplitScratch*>(splits_.data()); }

  const DeviceInfo device;
  const Stream stream;
  Blas blas;

 private:
  Memory allocate(Memory::Kind kind, size_t bytes, size_t old_bytes);

  uint64_t generation_ = 0;
  Memory staging_, arena_, splits_;
  std::map<int, Memory> cache_;
};

}  // namespace ingot::cuda
