// A file that is written at its end, perhaps over several runs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "runtime/os/descriptor.h"

namespace ingot {

// Each function fails with the path and the system's reason.
class GrowingFile {
 public:
  explicit GrowingFile(std::filesystem::path path);  // makes it if need be

  uint64_t size() const { return size_; }
  // Fails unless the disk and the process's limit let the file grow to `size`.
  void require_room_for(uint64_t size) const;
  void append(std::string_view bytes);
  void clear();
  void synchronise() const;

 private:
  void require(bool done) const;

  std::filesystem::path path_;
  Descriptor file_;
  uint64_t size_ = 0;
};

}  // namespace ingot
