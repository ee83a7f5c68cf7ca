// Records the time that each node takes.
#pragma once

#include "ingot/cpp/common.h"

namespace ingot {
inline namespace v1 {

struct NodeTime {
  std::string node, operation, kernel;
  double start_seconds;  // from the start of its pass through the graph
  double seconds;
};

// A node's work, and the least time that it could take at this processor's peak.
using NodeLimit = ingot_node_limit;

// Borrowed from a session, an embedder or a generator.
class Profiler {
 public:
  explicit Profiler(ingot_profiler* handle) : handle_(handle) {}

  void start() { ingot_profiler_start(handle_); }
  // What ran since the start, in order.
  std::vector<NodeTime> stop() {
    const ingot_node_time* first = nullptr;
    size_t count = 0;
    detail::check(ingot_profiler_stop(handle_, &first, &count));
    std::vector<NodeTime> times;
    for (const ingot_node_time* time = first; time != first + count; ++time) {
      times.push_back(
          {time->node, time->operation, time->kernel, time->start_seconds, time->seconds});
    }
    return times;
  }
  // One for each of those times. Measures the processor, and fails on another device.
  std::vector<NodeLimit> measure_limits() {
    const NodeLimit* first = nullptr;
    size_t count = 0;
    detail::check(ingot_profiler_measure_limits(handle_, &first, &count));
    return {first, first + count};
  }

 private:
  ingot_profiler* handle_;
};

}  // namespace v1
}  // namespace ingot
