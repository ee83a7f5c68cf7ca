// Places buffers in one arena, so that those never live together share memory.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ingot {

struct BufferLifetime {
  int first_step, last_step;  // inclusive
  size_t typical_bytes;
};

// Who shares with whom is decided once. Sizes may then change from run to run.
class MemoryPlan {
 public:
  static constexpr size_t kAlignment = 256;

  MemoryPlan() = default;
  explicit MemoryPlan(std::span<const BufferLifetime> buffers);

  // Sets each buffer's offset from its size, and returns the arena's size. Allocates nothing.
  size_t place(std::span<const size_t> bytes, std::span<size_t> offsets) const;

 private:
  std::vector<std::vector<size_t>> slots_;  // the buffers that take turns in each
};

}  // namespace ingot
