// Turns what a user calls a model, a path or a Hugging Face name, into files on disk.
#pragma once

#include <filesystem>

#include "loader/onnx_model.h"
#include "text/hub/options.h"
#include "text/model_files.h"

namespace ingot {

class ModelSource {
 public:
  // `file` chooses among the .onnx files of a folder or a repository, and may be empty.
  ModelSource(std::filesystem::path given, std::filesystem::path file, hub::HubOptions options);

  // Both download what the cache lacks, the first with every file that a job may read.
  std::filesystem::path model_file() const;
  std::filesystem::path tokenizer_file() const;

  // For a name whose repository lacks sentence-transformers' files: those of the
  // repository that it was exported from.
  Origin origin(const std::filesystem::path& model_file, const OnnxModel& model) const;

 private:
  std::filesystem::path given_, file_;
  hub::HubOptions options_;
  bool is_name_;
};

}  // namespace ingot
