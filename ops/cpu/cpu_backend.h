// The backend that runs graphs on the processor.
#pragma once

#include <memory>

#include "runtime/backend.h"

namespace ingot {

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options);

}  // namespace ingot
