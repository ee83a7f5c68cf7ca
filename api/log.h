// The library's messages, which go to the host's callback and nowhere else.
#pragma once

#include <spdlog/logger.h>

namespace ingot {

// It is not in spdlog's registry, which the host may use too.
spdlog::logger& logger();

}  // namespace ingot
