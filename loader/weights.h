// Gives tensors their bytes, from the model's file or from external data beside it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "loader/wire_format.h"
#include "runtime/os/mapped_file.h"
#include "runtime/tensor.h"

namespace ingot {

// Fails on the small text file that Git LFS leaves in place of a large one.
void refuse_lfs_pointer(const MappedFile& file);

class Weights {
 public:
  Weights(std::filesystem::path path, std::shared_ptr<const MappedFile> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  // Both take a tensor that has only its type and shape. Large ones stay mapped.
  Tensor embedded(Tensor tensor, FileRange range) const;
  Tensor external(Tensor tensor, const std::map<std::string, std::string>& entries);
  // Of the model's file, and of those that were opened so far.
  uint64_t file_bytes() const;

 private:
  std::shared_ptr<const MappedFile> open(const std::string& location);

  std::filesystem::path path_;
  std::shared_ptr<const MappedFile> file_;
  std::map<std::string, std::shared_ptr<const MappedFile>> by_location_, by_real_path_;
};

}  // namespace ingot
