// Grows a workspace's memory.
#include "ops/cuda/workspace.h"

#include <algorithm>

#include "runtime/error.h"

namespace ingot::cuda {

DeviceWorkspace::DeviceWorkspace(DeviceInfo info) : device(info) {
  splits_ = allocate(Memory::Kind::device, sizeof(SplitScratch), 0);
}

// Doubles where there is room, so that memory seldom moves.
Memory DeviceWorkspace::allocate(Memory::Kind kind, size_t bytes, size_t old_bytes) {
  ++generation_;
  Memory memory;
  try {
    memory = Memory(kind, std::max(bytes, 2 * old_bytes));
  } catch (const Error&) {
    memory = Memory(kind, bytes);
  }
  // Kernels work on the rows that pad a bucket too, so those should hold defined values.
  if (kind == Memory::Kind::device) stream.zero(memory.data(), memory.size());
  stream.wait();
  return memory;
}

void DeviceWorkspace::reserve(size_t staging_bytes, size_t arena_bytes) {
  const auto grow = [&](Memory& memory, Memory::Kind kind, size_t bytes) {
    const size_t old_bytes = memory.size();
    if (bytes <= old_bytes) return;
    memory = {};
    memory = allocate(kind, bytes, old_bytes);
  };
  grow(arena_, Memory::Kind::device, arena_bytes);
  grow(staging_, Memory::Kind::pinned, staging_bytes);
}

void DeviceWorkspace::reserve_cache(int layer, size_t bytes) {
  Memory& pages = cache_[layer];
  if (bytes <= pages.size()) return;
  Memory larger = allocate(Memory::Kind::device, bytes, pages.size());
  stream.copy(larger.data(), pages.data(), pages.size());
  stream.wait();
  pages = std::move(larger);
}

}  // namespace ingot::cuda
