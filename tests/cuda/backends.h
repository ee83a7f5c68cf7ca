// The backend under test, from whichever build of it the program is linked with.
#pragma once

#include "tests/backend_cases/harness.h"

extern "C" ingot::BackendEntry ingot_create_backend;

namespace ingot::cases {

inline Subject cuda_subject(Precision precision) {
  return {[precision] { return std::unique_ptr<Backend>(ingot_create_backend({precision})); },
          precision == Precision::exact ? 1e-4 : 5e-3};
}

}  // namespace ingot::cases
