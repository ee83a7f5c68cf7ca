// The backend that runs graphs on the processor.
#pragma once

#include <memory>
#include <optional>

#include "runtime/backend.h"
#include "runtime/os/disk_cache.h"

namespace ingot {

// The threads to use, where 0 asks for all. Fails on a bad count, or a bad INGOT_MAX_ISA.
int cpu_threads(int wanted);

// With a cache, what the probe chooses and packs at `fast` is kept there for later loads.
std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options,
                                          std::optional<DiskCache> cache = {});

}  // namespace ingot
