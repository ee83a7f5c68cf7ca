// Summaries of the time that each node took.
#pragma once

#include <string>
#include <vector>

#include <ingot/ingot.h>

#include "io/output_file.h"

namespace run_model {

struct KernelTime {
  std::string operation, kernel;
  size_t calls;
  double seconds, share;
};

// Slowest first.
std::vector<KernelTime> by_kernel(const std::vector<ingot::NodeTime>& times);

// For Perfetto and chrome://tracing. Passes through the graph are laid end to end.
void write_trace(OutputFile& file, const std::vector<ingot::NodeTime>& times);

}  // namespace run_model
