// Every file, other than the model's own, that may change its results.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace ingot {

// Brings files to their paths, if they can be had, before they are looked for. This one brings
// none.
class FileSupply {
 public:
  virtual ~FileSupply() = default;
  virtual void fetch(const std::filesystem::path& /*file*/) {}
  virtual void fetch_matching(const std::filesystem::path& /*folder*/,
                              bool (* /*matches*/)(std::string_view name)) {}
};

// Those that exist, each under a name that does not depend on where the model lies.
using FilesByRole = std::map<std::string, std::filesystem::path>;

FilesByRole tokenizer_files(const std::filesystem::path& model_file, FileSupply& supply);
FilesByRole settings_files(const std::filesystem::path& model_file, FileSupply& supply);
// sentence-transformers' settings, its modules' settings, and their weights.
FilesByRole sentence_files(const std::filesystem::path& model_file, FileSupply& supply);
// Only this one reads the model's file.
FilesByRole external_data_files(const std::filesystem::path& model_file, FileSupply& supply);

}  // namespace ingot
