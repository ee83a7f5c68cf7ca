// The control groups that limit this process, of version 1 and 2.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ingot {

// The folders of the process's groups for a controller, and of all their ancestors, whose limits
// bind too. Some may not exist. `root` holds proc/self/cgroup and sys/fs/cgroup.
std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root,
                                                  const std::string& controller);

}  // namespace ingot
