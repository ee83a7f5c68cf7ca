// How many cores this process may keep busy.
#pragma once

#include <filesystem>
#include <optional>

namespace ingot {

// The least of the affinity mask's size and the CPU quota.
int usable_cores();

// The tightest CPU quota on this process's control groups, in cores.
// `root` holds proc/self/cgroup and sys/fs/cgroup.
std::optional<double> cpu_quota(const std::filesystem::path& root);

}  // namespace ingot
