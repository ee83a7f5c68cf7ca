// Keeps the paths that a file names inside that file's folder.
#pragma once

#include <filesystem>

namespace ingot {

// Fails unless the path is relative, and has no ".." and no NUL.
void require_plain_relative(const std::filesystem::path& path);

// Where `relative`, which `file` names, leads once links are followed. Fails unless that exists,
// under the folder of `file` or under the one that `file` itself links into.
std::filesystem::path resolve_beside(const std::filesystem::path& file,
                                     const std::filesystem::path& relative);

}  // namespace ingot
