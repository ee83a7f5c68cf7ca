// Reads from a descriptor, since streams cannot say whether a read would wait.
#include "io/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "io/console.h"

namespace run_model {

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY)) {
  if (descriptor_ < 0) fail_with_errno(name_, "open");
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) return;
  if (S_ISREG(status.st_mode)) start_offset_ = lseek(descriptor_, 0, SEEK_CUR);
  if (S_ISDIR(status.st_mode)) {
    close(descriptor_);
    fail("{}: expected a file, found a folder", name_);
  }
}

InputFile::~InputFile() { close(descriptor_); }

size_t InputFile::read_some(void* data, size_t size) {
  while (true) {
    const ssize_t count = read(descriptor_, data, size);
    if (count >= 0) return count;
    if (errno != EINTR) fail_with_errno(name_, "read");
  }
}

std::optional<std::string_view> InputFile::read_line(bool wait) {
  constexpr size_t kChunk = 1 << 16;
  while (true) {
    const size_t feed = buffer_.find('\n', searched_);
    if (feed != std::string::npos) return take_line(feed + 1);
    buffer_.erase(0, std::exchange(line_start_, 0));
    searched_ = buffer_.size();
    if (ended_) return buffer_.empty() ? std::nullopt : std::optional(take_line(buffer_.size()));
    if (buffer_.size() > kMaxLineBytes) {
      fail("{}: line {} is over the limit of {} MiB", name_, line_number_ + 1, kMaxLineBytes >> 20);
    }
    if (!wait && !has_bytes_ready()) return std::nullopt;
    buffer_.resize(searched_ + kChunk);
    buffer_.resize(searched_ + read_some(&buffer_[searched_], kChunk));
    ended_ = buffer_.size() == searched_;
  }
}

void InputFile::rewind() {
  if (lseek(descriptor_, start_offset_, SEEK_SET) < 0) fail_with_errno(name_, "rewind");
  buffer_.clear();
  line_start_ = searched_ = line_number_ = 0;
  ended_ = false;
}

bool InputFile::has_bytes_ready() const {
  pollfd request{.fd = descriptor_, .events = POLLIN};
  return poll(&request, 1, 0) > 0;
}

std::string_view InputFile::take_line(size_t end) {
  const std::string_view line(&buffer_[line_start_], end - line_start_);
  line_start_ = searched_ = end;
  ++line_number_;
  return line;
}

}  // namespace run_model
