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
  // Totals, if the limits were measured. A call's least time is the larger of its two.
  std::optional<ingot::NodeLimit> limit;
  double least_seconds;
};

// Slowest first. `limits` has one for each time, or none.
std::vector<KernelTime> by_kernel(const std::vector<ingot::NodeTime>& times,
                                  const std::vector<ingot::NodeLimit>& limits);

std::string profile_json(const std::vector<KernelTime>& kernels);
void print_profile(const std::vector<KernelTime>& kernels);

// For Perfetto and chrome://tracing. Passes through the graph are laid end to end.
void write_trace(OutputFile& file, const std::vector<ingot::NodeTime>& times);

}  // namespace run_model
