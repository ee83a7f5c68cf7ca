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

 private:
  ingot_profiler* handle_;
};

}  // namespace v1
}  // namespace ingot
