// What a caller may say about a download.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace ingot::hub {

struct HubOptions {
  std::optional<std::string> revision;
  bool offline = false;
  // Both must be set. `progress` may throw, to cancel.
  std::function<void(const std::string& file, uint64_t done, uint64_t total)> progress;
  std::function<void(const std::string& message)> warn;
};

}  // namespace ingot::hub
