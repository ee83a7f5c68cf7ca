// Reads the affinity mask, and the quotas of control groups of version 1 and 2.
#include "runtime/os/cores.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "runtime/os/control_groups.h"

namespace ingot {
namespace {

// "No limit" is written as "max" in version 2, and as -1 in version 1.
std::optional<double> quota_of_group(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream file{group / "cpu.max"}) {
    file >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

}  // namespace

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> tightest;
  for (const std::filesystem::path& group : control_groups(root, "cpu")) {
    if (const auto quota = quota_of_group(group)) {
      tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

int usable_cores() {
  std::array<cpu_set_t, 8> mask{};  // 8192 processors, the most that Linux supports
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  const double allowed = CPU_COUNT_S(sizeof mask, mask.data());
  // Rounded down: a throttled thread would stall the whole team.
  return std::max(1, static_cast<int>(std::min(allowed, cpu_quota("/").value_or(allowed))));
}

}  // namespace ingot
