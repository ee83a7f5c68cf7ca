// Counts heap allocations on every thread, those of other libraries included.
#pragma once

#include <cstddef>

namespace ingot {

size_t allocations_so_far();

template <class Work>
size_t allocations_in(const Work& work) {
  const size_t before = allocations_so_far();
  work();
  return allocations_so_far() - before;
}

}  // namespace ingot
