// Compares canonical paths, name by name.
#include "runtime/os/contained_path.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/os/mapped_file.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path.empty() ? "." : path, error);
  if (error) fail("{}: {}", path.string(), error.message());
  return real;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

void require_plain_relative(const fs::path& path) {
  if (path.native().find('\0') != std::string::npos) fail("the path has a NUL in it");
  if (path.has_root_path())
    fail("it must be relative, and an absolute path leaves the model's folder");
  if (std::find(path.begin(), path.end(), "..") != path.end()) {
    fail("it must stay inside, and \"..\" leaves the model's folder");
  }
}

fs::path resolve_beside(const fs::path& file, const fs::path& relative) {
  require_plain_relative(relative);
  fs::path real = real_path(file.parent_path() / relative);
  // In a hub's cache, all of a model's files are links into one other folder.
  if (!is_inside(real, real_path(file.parent_path())) &&
      (file.filename() == kNameInMemory || !is_inside(real, real_path(file).parent_path()))) {
    fail("links to {}, which is outside the model's folder", real.string());
  }
  return real;
}

}  // namespace ingot
