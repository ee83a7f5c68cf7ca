// A temporary folder of small files.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace ingot {

// Each name's text.
using SmallFiles = std::map<std::string, std::string>;

// One exists at a time.
struct ScratchFolder {
  explicit ScratchFolder(const SmallFiles& files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((path / name).parent_path());
      std::ofstream(path / name) << text;
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path =
      std::filesystem::path(testing::TempDir()) / ("ingot-scratch-" + std::to_string(getpid()));
};

}  // namespace ingot
