// The message for a path that leads nowhere.
#pragma once

#include <filesystem>
#include <string>

namespace ingot {

// Suggests a path that exists and differs by a slip of the finger, if there is one.
std::string describe_missing(const std::filesystem::path& path);

}  // namespace ingot
