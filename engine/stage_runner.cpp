// Settles how many threads a runner has.
#include "engine/stage_runner.h"

#include "ops/cpu/cpu_backend.h"

namespace ingot {

StageRunner::StageRunner(int threads) : threads_(cpu_threads(threads)), workspace_(threads_) {}

}  // namespace ingot
