// A vector of floats that starts on a cache line, so that no vector load straddles two.
#pragma once

#include <new>
#include <vector>

#include "ops/cpu/arithmetic.h"

namespace ingot::cpu {

template <class T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{kCacheLine};

  LineAllocator() = default;
  template <class Other>
  LineAllocator(const LineAllocator<Other>& /*other*/) {}
  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kAlignment)); }
  void deallocate(T* memory, size_t /*count*/) { operator delete(memory, kAlignment); }
  bool operator==(const LineAllocator&) const = default;
};

using AlignedFloats = std::vector<float, LineAllocator<float>>;

}  // namespace ingot::cpu
