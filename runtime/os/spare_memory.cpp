// Reads /proc/meminfo, and the memory limits of control groups.
#include "runtime/os/spare_memory.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <utility>

#include "runtime/os/control_groups.h"

namespace ingot {
namespace {

// The file's first word, or the one after `key` on its line. "No limit" may be written as "max".
std::optional<int64_t> number_in(const std::filesystem::path& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

struct GroupFiles {
  const char *limit, *usage, *active_cache, *inactive_cache;
};
constexpr std::array<GroupFiles, 3> kGroupFiles{{
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.high", "memory.current", "active_file", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
}};

}  // namespace

std::optional<int64_t> spare_memory(const std::filesystem::path& root) {
  std::optional<int64_t> least = number_in(root / "proc/meminfo", "MemAvailable:");
  if (least) *least *= 1024;
  for (const std::filesystem::path& group : control_groups(root, "memory")) {
    const auto statistic = [&](const char* key) {
      return number_in(group / "memory.stat", key).value_or(0);
    };
    for (const GroupFiles& files : kGroupFiles) {
      const auto limit = number_in(group / files.limit);
      if (!limit) continue;
      const int64_t used = number_in(group / files.usage).value_or(0) -
                           statistic(files.active_cache) - statistic(files.inactive_cache);
      const int64_t left = *limit - std::min(std::max<int64_t>(used, 0), *limit);
      least = std::min(left, least.value_or(left));
    }
  }
  return least;
}

bool is_beyond_spare_memory(size_t bytes, const std::filesystem::path& root) {
  const std::optional<int64_t> spare = spare_memory(root);
  return spare && std::cmp_greater(bytes, *spare);
}

bool is_beyond_spare_memory(size_t bytes) {
  constexpr size_t kLeastChecked = size_t{256} << 20;  // touching it takes far longer than asking
  return bytes >= kLeastChecked && is_beyond_spare_memory(bytes, "/");
}

}  // namespace ingot
