// An exclusive lock between processes, or threads, that ends with its holder.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "runtime/os/descriptor.h"

namespace ingot {

class FileLock {
 public:
  // Makes the file if need be. Calls `waiting` often while another holds it; that may throw.
  FileLock(const std::filesystem::path& path, const std::function<void()>& waiting);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  bool try_to_take(const std::filesystem::path& path);

  std::optional<Descriptor> file_;
};

}  // namespace ingot
