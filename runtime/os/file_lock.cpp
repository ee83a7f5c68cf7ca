// Uses flock, as Python's filelock does, so that the two exclude each other.
#include "runtime/os/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "runtime/cancellation.h"
#include "runtime/error.h"

namespace ingot {

FileLock::FileLock(const std::filesystem::path& path, const std::function<void()>& waiting) {
  while (!try_to_take(path)) {
    throw_if_cancelled();
    waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

// Closing would not release it while a forked child has the descriptor too.
FileLock::~FileLock() {
  if (file_) flock(file_->number, LOCK_UN);
}

bool FileLock::try_to_take(const std::filesystem::path& path) {
  file_.reset();
  const int number =
      file_.emplace(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)).number;
  if (number < 0 || flock(number, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK || errno == EINTR) return false;
    fail("{}: cannot lock: {}", path.string(), std::generic_category().message(errno));
  }
  // The last holder may have removed the file, and a third made another.
  struct stat status{};
  return fstat(number, &status) != 0 || status.st_nlink > 0;
}

}  // namespace ingot
