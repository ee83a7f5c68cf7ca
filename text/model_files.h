// Finds a model's files, given its .onnx file or its folder.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace ingot {

// Another repository's sentence-transformers' files, for a model that lacks its own.
struct Origin {
  std::filesystem::path folder;  // empty if there are none
  std::string failure;           // why they could not be had, if there may be some
};

// Where a model's other files lay when it was loaded, whatever the working folder becomes.
class ModelPlace {
 public:
  explicit ModelPlace(const std::filesystem::path& model_file, Origin origin = {});

  const std::filesystem::path& file() const { return file_; }
  const Origin& origin() const { return origin_; }
  // The path that sentence-transformers' files lie beside.
  std::filesystem::path sentence_anchor() const;
  // Fails if the model has since been removed or replaced: a missing file then says nothing.
  void require_unchanged() const;

 private:
  std::filesystem::path file_;
  Origin origin_;
  std::filesystem::file_time_type written_;
};

// In a folder: `file` if given; else model.onnx, also under onnx/; else the only .onnx file.
// An unclear choice fails, and lists them.
std::filesystem::path find_model_file(const std::filesystem::path& path,
                                      const std::filesystem::path& file = {});

// The last step of that choice, among the `others` that there are in `place`.
std::filesystem::path choose_other_model(const std::filesystem::path& place,
                                         const std::filesystem::path& file,
                                         const std::set<std::filesystem::path>& others);

// A file such as tokenizer.json: beside the model's file, or in the folder above it.
std::optional<std::filesystem::path> find_companion(const std::filesystem::path& model_file,
                                                    std::string_view name);

// The tokenizer.json of a folder or of a model's file, or that file itself. Fails if there is none.
std::filesystem::path find_tokenizer_file(const std::filesystem::path& path);

}  // namespace ingot
