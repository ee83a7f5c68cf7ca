// The two checksums that the hub gives as a file's ETag.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace ingot::hub {

// `expected` is a SHA-256, or Git's SHA-1 of the file as a blob. `tick` runs after each MiB.
bool has_checksum(const std::filesystem::path& file, std::string_view expected,
                  const std::function<void()>& tick);

}  // namespace ingot::hub
