// How much more memory this process can use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ingot {

// In bytes: the least that the machine and the process's control groups have left, counting cached
// files as free. `root` holds proc/ and sys/fs/cgroup.
std::optional<int64_t> spare_memory(const std::filesystem::path& root = "/");

// The system grants memory that it does not have, and kills the process that touches it. So a
// large request is first held against what is spare.
bool is_beyond_spare_memory(size_t bytes, const std::filesystem::path& root);
bool is_beyond_spare_memory(size_t bytes);

}  // namespace ingot
