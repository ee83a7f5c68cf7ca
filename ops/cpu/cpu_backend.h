// The backend that runs graphs on the processor.
#pragma once

#include <memory>
#include <optional>

#include "runtime/backend.h"
#include "runtime/os/disk_cache.h"

namespace ingot {

// With a cache, what the probe chooses and packs at `fast` is kept there for later loads.
std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options,
                                          std::optional<DiskCache> cache = {});

}  // namespace ingot
