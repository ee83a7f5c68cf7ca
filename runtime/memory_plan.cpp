// Gives each buffer the free slot that suits it best.
#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace ingot {

MemoryPlan::MemoryPlan(std::span<const BufferLifetime> buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t buffer) { return buffers[buffer].first_step; });

  std::multimap<size_t, size_t> free_by_size;
  std::multimap<int, size_t> busy_by_last_step;
  std::vector<size_t> slot_bytes;
  for (const size_t index : order) {
    const BufferLifetime& buffer = buffers[index];
    while (!busy_by_last_step.empty() && busy_by_last_step.begin()->first < buffer.first_step) {
      const size_t slot = busy_by_last_step.extract(busy_by_last_step.begin()).mapped();
      free_by_size.emplace(slot_bytes[slot], slot);
    }
    size_t slot = slots_.size();
    if (free_by_size.empty()) {
      slots_.emplace_back();
      slot_bytes.push_back(0);
    } else {
      // The smallest that fits, or else the one that has least to grow.
      auto best = free_by_size.lower_bound(buffer.typical_bytes);
      slot = free_by_size.extract(best == free_by_size.end() ? --best : best).mapped();
    }
    slots_[slot].push_back(index);
    slot_bytes[slot] = std::max(slot_bytes[slot], buffer.typical_bytes);
    busy_by_last_step.emplace(buffer.last_step, slot);
  }
}

size_t MemoryPlan::place(std::span<const size_t> bytes, std::span<size_t> offsets) const {
  size_t end = 0;
  for (const std::vector<size_t>& slot : slots_) {
    size_t largest = 0;
    for (const size_t buffer : slot) {
      offsets[buffer] = end;
      largest = std::max(largest, bytes[buffer]);
    }
    end += (largest + kAlignment - 1) / kAlignment * kAlignment;
  }
  return end;
}

}  // namespace ingot
