// A kernel's threads as fibres of the calling thread, with their barriers.
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <vector>

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

inline constinit thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

inline constexpr int kLanes = 32;
// Fresh memory is filled with this, which is NaN in every floating-point type.
inline constexpr int kPoison = 0xff;

// Stops the program: a kernel has done what a device does not allow.
void require(bool condition, const char* otherwise);

// Runs the blocks one after another.
void run_grid(dim3 grid, unsigned threads, size_t shared_bytes,
              const std::function<void()>& thread);

struct Block {
  std::unique_ptr<std::max_align_t[]> shared_memory;
  bool has_awaited;
};
Block& block();

struct PendingCopy {
  void* to;
  const void* from;
};
std::vector<PendingCopy>& pending_copies();  // this thread's

inline int lane() { return threadIdx.x % kLanes; }

// Returns whether any thread voted.
bool synchronise_block(bool vote);

inline constexpr size_t kMaxSharedValue = 48;
const void* exchange(const void* value, size_t bytes);

// Every lane's value, valid until the lane's next call.
template <class T>
std::span<const T, kLanes> share_with_warp(const T& value) {
  static_assert(sizeof(T) <= kMaxSharedValue);
  return std::span<const T, kLanes>(static_cast<const T*>(exchange(&value, sizeof(T))), kLanes);
}

}  // namespace shim
