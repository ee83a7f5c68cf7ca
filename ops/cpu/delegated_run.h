// Runs a program whose Attention nodes are left to a delegate.
#pragma once

#include "runtime/scheduler.h"

namespace ingot::cpu {

// The other arguments are those of Scheduler::run.
void run_delegated(AttentionDelegate& delegate, std::span<const Kernel* const> kernels,
                   const Frame& frame, std::vector<NodeTime>* profile,
                   Scheduler::Clock::time_point origin);

}  // namespace ingot::cpu
