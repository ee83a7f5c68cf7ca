// Writes without a buffer, so that the size on disk is always what has been appended.
#include "runtime/os/growing_file.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <cerrno>
#include <system_error>

#include "runtime/error.h"

namespace ingot {

GrowingFile::GrowingFile(std::filesystem::path path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  require(file_.number >= 0);
  const off_t end = lseek(file_.number, 0, SEEK_END);
  require(end >= 0);
  size_ = end;
}

void GrowingFile::require_room_for(uint64_t size) const {
  // Writing past the process's limit would raise a signal that kills it.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    fail("{}: no room for {} bytes: this process's files are limited to {}", path_.string(), size,
         limit.rlim_cur);
  }
  // Some file systems report no sizes at all.
  std::error_code unknown;
  const std::filesystem::space_info disk = std::filesystem::space(path_, unknown);
  if (!unknown && disk.capacity > 0 && size > size_ && size - size_ > disk.available) {
    fail("{}: no room for {} bytes: the disk has {} free", path_.string(), size, disk.available);
  }
}

void GrowingFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file_.number, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    require(count > 0);
    bytes.remove_prefix(count);
    size_ += count;
  }
}

void GrowingFile::clear() {
  require(ftruncate(file_.number, 0) == 0);
  size_ = 0;
}

void GrowingFile::synchronise() const { require(fsync(file_.number) == 0); }

void GrowingFile::require(bool done) const {
  if (!done) fail("{}: cannot write: {}", path_.string(), std::generic_category().message(errno));
}

}  // namespace ingot
