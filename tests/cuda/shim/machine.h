// The machine that the shim pretends to be, for tests to change and to watch.
#pragma once

#include <atomic>
#include <cstddef>

namespace shim {

struct Machine {
  int driver_version = 13000, devices = 1, generation = 9, multiprocessors = 8;
  bool breaks_recordings = false;
  size_t memory = size_t{16} << 30;

  std::atomic<size_t> memory_in_use = 0;
  std::atomic<int> allocations = 0, graphs_made = 0, graphs_alive = 0, graph_launches = 0;
};

inline Machine machine;

}  // namespace shim
