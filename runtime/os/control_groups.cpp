// Reads /proc/self/cgroup.
#include "runtime/os/control_groups.h"

#include <fstream>
#include <sstream>

namespace ingot {

std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root,
                                                  const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    std::istringstream fields(line);
    std::string hierarchy;
    std::string controllers;
    std::string name;
    std::getline(std::getline(std::getline(fields, hierarchy, ':'), controllers, ':'), name);
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!controllers.empty() && !listed) continue;
    // A container may see its own group as the top.
    for (auto group = std::filesystem::path(name).relative_path();; group = group.parent_path()) {
      // With no slash at the end: libstdc++ frees twice if it cannot allocate to append to one.
      std::filesystem::path folder = root / "sys/fs/cgroup";
      if (!controllers.empty()) folder /= controllers;
      folders.push_back(group.empty() ? folder : folder / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

}  // namespace ingot
