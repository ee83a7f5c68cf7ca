// Leaves the parallel region at each Attention node, and takes up the kernels again after it.
#include "ops/cpu/delegated_run.h"

#include <algorithm>

#include "ops/attention.h"
#include "ops/cpu/workspace.h"

namespace ingot::cpu {

void run_delegated(AttentionDelegate& delegate, std::span<const Kernel* const> kernels,
                   const Frame& frame, std::vector<NodeTime>* profile,
                   Scheduler::Clock::time_point origin) {
  const auto seconds = [&] {
    return std::chrono::duration<double>(Scheduler::Clock::now() - origin).count();
  };
  const auto attends = [](const Kernel* kernel) { return kernel->node->as<Attention>(); };
  for (auto next = kernels.begin(); next != kernels.end();) {
    const auto attention = std::find_if(next, kernels.end(), attends);
    CpuWorkspace::of(frame).scheduler.run({next, attention}, frame, profile, origin);
    if (attention == kernels.end()) return;
    const Value node = (*attention)->node;
    const double start = seconds();
    delegate.attend(node, frame);
    if (profile) profile->push_back({node, start, seconds() - start});
    next = std::find_if(attention, kernels.end(),
                        [&](const Kernel* kernel) { return kernel->node != node; });
  }
}

}  // namespace ingot::cpu
