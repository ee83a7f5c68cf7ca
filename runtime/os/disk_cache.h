// A folder of files that can be made again: private, bounded in size, and each whole or absent.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "runtime/os/mapped_file.h"

namespace ingot {

// Any number of processes may share it. Trouble with the disk is never an error, only a miss.
// Whoever reads an entry has to verify it.
class DiskCache {
 public:
  DiskCache(std::filesystem::path folder, uint64_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}
  // As INGOT_CACHE_DIR and INGOT_CACHE_MB say. Nothing if it is off, or if the user has no home.
  static std::optional<DiskCache> from_environment();

  // Null if there is no such entry that only this user can have written. Counts as a use.
  std::unique_ptr<const MappedFile> find(const std::string& key) const;
  // Whether an entry of this size is allowed, and the folder can be written.
  bool accepts(uint64_t size) const;
  // Deletes the entries that have gone unused longest, to make room.
  void store(const std::string& key, std::span<const std::span<const std::byte>> parts) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;
  void shrink_to(uint64_t size) const;

  std::filesystem::path folder_;
  uint64_t most_bytes_;
};

}  // namespace ingot
