// Writes an entry under a name of its own, then renames it. No entry is ever changed in place.
#include "runtime/os/disk_cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "runtime/error.h"
#include "runtime/os/descriptor.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Begins the name of every entry and draft. The folder may hold other things, which stay.
constexpr std::string_view kPrefix = "ingot-packed-";

std::string_view variable(const char* name) {
  const char* value = secure_getenv(name);
  return value ? value : "";
}

uint64_t allowed_bytes() {
  uint32_t megabytes = 4096;
  if (const std::string_view text = variable("INGOT_CACHE_MB"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
    if (error != std::errc() || end != text.data() + text.size()) {
      fail("INGOT_CACHE_MB: expected a number of MiB, or 0 for no cache, found \"{}\"", text);
    }
  }
  return uint64_t{megabytes} << 20;
}

// The XDG specification has relative paths ignored.
fs::path chosen_folder() {
  std::error_code error;
  if (const fs::path given = variable("INGOT_CACHE_DIR"); !given.empty()) {
    return fs::absolute(given, error);
  }
  if (const fs::path base = variable("XDG_CACHE_HOME"); base.is_absolute()) return base / "ingot";
  if (const fs::path home = variable("HOME"); home.is_absolute()) return home / ".cache/ingot";
  return {};
}

void make_private_folders(const fs::path& folder) {
  for (fs::path made; const fs::path& name : folder) mkdir((made /= name).c_str(), S_IRWXU);
}

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

std::optional<DiskCache> DiskCache::from_environment() {
  const uint64_t most_bytes = allowed_bytes();
  fs::path folder = chosen_folder();
  if (most_bytes == 0 || folder.empty()) return std::nullopt;
  return DiskCache(std::move(folder), most_bytes);
}

fs::path DiskCache::path_of(const std::string& key) const {
  return folder_ / (std::string(kPrefix) + key);
}

std::unique_ptr<const MappedFile> DiskCache::find(const std::string& key) const {
  const fs::path path = path_of(key);
  try {
    auto file = std::make_unique<const MappedFile>(path, 0);
    if (!file->is_private()) return nullptr;
    utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    return file;
  } catch (const Error&) {
    return nullptr;
  }
}

bool DiskCache::accepts(uint64_t size) const {
  // Writing past the process's limit would raise a signal that kills it.
  rlimit limit{};
  if (size > most_bytes_ || getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) {
    return false;
  }
  make_private_folders(folder_);
  return faccessat(AT_FDCWD, folder_.c_str(), W_OK, AT_EACCESS) == 0;
}

// Nothing is synced: an entry that a crash leaves incomplete fails to verify.
void DiskCache::store(const std::string& key,
                      std::span<const std::span<const std::byte>> parts) const {
  uint64_t size = 0;
  for (const auto part : parts) size += part.size();
  if (!accepts(size)) return;
  shrink_to(most_bytes_ - size);
  // The last of a disk's room is left to files that cannot be made again.
  std::error_code error;
  if (fs::space(folder_, error).available / 2 < size) return;

  const fs::path path = path_of(key);
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.number < 0) return;
  const bool written =
      std::ranges::all_of(parts, [&](const auto part) { return write_all(file.number, part); });
  if (!written || rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
  shrink_to(most_bytes_);  // others may have written meanwhile
}

// Drafts count too, so those of a process that was killed go in their turn.
void DiskCache::shrink_to(uint64_t size) const {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator each(folder_, error); each != end(each); each.increment(error)) {
    if (!each->path().filename().native().starts_with(kPrefix)) continue;
    const uint64_t bytes = each->file_size(error);
    if (error) continue;
    entries.emplace_back(each->last_write_time(error), bytes, each->path());
    total += bytes;
  }
  std::ranges::sort(entries);
  for (const auto& [used, bytes, path] : entries) {
    if (total <= size) break;
    unlink(path.c_str());
    total -= bytes;
  }
}

}  // namespace ingot
