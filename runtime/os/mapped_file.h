// A file mapped read-only into memory.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace ingot {

// The file name of a model that came from memory. With no folder before it, nothing lies beside it.
inline constexpr std::string_view kNameInMemory = "<memory>";

class MappedFile {
 public:
  // A model may have thousands of small files, and a process may not keep that many open.
  static constexpr size_t kSmallestKeptOpen = size_t{16} << 20;

  // Fails, naming the path, unless it is a readable regular file.
  explicit MappedFile(const std::filesystem::path& path,
                      size_t smallest_kept_open = kSmallestKeptOpen);
  // A file's contents that are in memory already, and that `owner` keeps there.
  MappedFile(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : bytes_(bytes), owner_(std::move(owner)) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

  // Whether nobody can have written it but this user and the administrator.
  bool is_private() const { return private_; }

  // Copies a part of `bytes()`. From a file that is kept open, that makes none of it resident, and
  // fails if the file has since been cut short.
  void read(std::span<const std::byte> part, void* to) const;
  // Gives the pages under and around `part` back to the system. They are read again if touched.
  void release(std::span<const std::byte> part) const;

 private:
  std::filesystem::path path_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;  // null for a mapping
  int descriptor_ = -1;
  bool private_ = false;
};

}  // namespace ingot
