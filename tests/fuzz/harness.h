// What the fuzz targets share: a file to hold the input, and a way to report a wrong result.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

namespace ingot {

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

inline std::string_view text_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  unlink(path.c_str());  // truncating would make some file systems write it to the disk
  std::FILE* file = std::fopen(path.c_str(), "wb");
  require(file != nullptr, "the input can be saved");
  require(bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1, "it fits");
  std::fclose(file);
}

// This process's own, under TMPDIR.
inline const std::filesystem::path& scratch_folder() {
  static const struct Folder {
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("ingot-fuzz-" + std::to_string(getpid()));
  } folder;
  return folder.path;
}

}  // namespace ingot
