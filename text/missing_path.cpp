// Repairs a path a part at a time.
#include "text/missing_path.h"

#include <algorithm>
#include <format>
#include <optional>

#include "text/hub/names.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Case aside, they differ by one letter added, dropped or changed, or by two that changed places.
bool is_slip(const std::string& typed, const std::string& name) {
  const std::string first = hub::lowercase(typed), second = hub::lowercase(name);
  const auto [in_first, in_second] = std::ranges::mismatch(first, second);
  std::string_view left(in_first, first.end()), right(in_second, second.end());
  while (!left.empty() && !right.empty() && left.back() == right.back()) {
    left.remove_suffix(1);
    right.remove_suffix(1);
  }
  if (left.size() <= 1 && right.size() <= 1) return true;
  return left.size() == 2 && right.size() == 2 && left[0] == right[1] && left[1] == right[0];
}

std::optional<fs::path> repaired(const fs::path& path) {
  fs::path found;
  std::error_code error;
  for (const fs::path& part : path) {
    std::optional<fs::path> next;
    if (fs::exists(found / part, error)) {
      next = part;
    } else {
      for (fs::directory_iterator each(found / ".", error); each != end(each);
           each.increment(error)) {
        const fs::path name = each->path().filename();
        if (is_slip(part, name) && (!next || name < *next)) next = name;
      }
    }
    if (!next) return std::nullopt;
    found /= *next;
  }
  return found;
}

}  // namespace

std::string describe_missing(const fs::path& path) {
  const std::optional<fs::path> meant = repaired(path);
  return std::format(
      "{}: No such file or directory{}", path.string(),
      meant && *meant != path ? std::format(" (did you mean {}?)", meant->string()) : "");
}

}  // namespace ingot
