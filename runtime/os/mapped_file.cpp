// Maps files with mmap.
#include "runtime/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "runtime/error.h"
#include "runtime/os/descriptor.h"

namespace ingot {
namespace {

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  fail("{}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, size_t smallest_kept_open) : path_(path) {
  struct stat status{};
  const auto require_regular = [&](int result) {
    if (result != 0) fail_to_read(path);
    if (!S_ISREG(status.st_mode)) fail("{}: not a regular file", path.string());
  };
  require_regular(stat(path.c_str(), &status));  // merely opening a device may do something
  // It may have become a named pipe since, which would wait for a writer.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  require_regular(file.number < 0 ? -1 : fstat(file.number, &status));
  private_ = (status.st_uid == geteuid() || status.st_uid == 0) &&
             (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  if (status.st_size == 0) return;
  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (start == MAP_FAILED) fail_to_read(path);
  bytes_ = {static_cast<const std::byte*>(start), size};
  if (size >= smallest_kept_open) descriptor_ = std::exchange(file.number, -1);
}

MappedFile::~MappedFile() {
  const Descriptor file(descriptor_);
  if (!owner_ && !bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::read(std::span<const std::byte> part, void* to) const {
  auto* next = static_cast<std::byte*>(to);
  if (descriptor_ < 0) {
    std::ranges::copy(part, next);
    return;
  }
  while (!part.empty()) {
    const ssize_t count = pread(descriptor_, next, part.size(), part.data() - bytes_.data());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path_);
    if (count == 0) fail("{}: the file was cut short while in use", path_.string());
    part = part.subspan(count);
    next += count;
  }
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (owner_) return;  // there is no file to read them from again
  // Touching one byte may bring in a whole huge page.
  constexpr size_t kReach = size_t{2} << 20;
  const size_t offset = part.data() - bytes_.data();
  const size_t begin = offset / kReach * kReach;
  const size_t end = std::min((offset + part.size() + kReach - 1) / kReach * kReach, bytes_.size());
  madvise(const_cast<std::byte*>(bytes_.data()) + begin, end - begin, MADV_DONTNEED);
}

}  // namespace ingot
