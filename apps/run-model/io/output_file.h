// A file that appears whole or not at all.
#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace run_model {

// It is drafted in a hidden folder beside its place, which goes on failure and on a signal to stop.
// Make it before any thread starts, since threads inherit which signals they leave alone.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path, std::string_view label = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& name() const { return name_; }
  // For a writer that wants a path, in place of the two functions after it.
  std::filesystem::path draft() const { return folder_ / "draft"; }
  void append(std::string_view bytes);
  void overwrite_start(std::string_view bytes);

  void commit();

  // Those with this label that a killed process left. No other process may be using the label
  // there.
  static void remove_drafts(const std::filesystem::path& folder, std::string_view label);

 private:
  std::string name_;
  bool is_stream_;  // a device or a pipe, which is written to and not replaced
  std::filesystem::path target_, folder_;
  std::ofstream stream_;
};

}  // namespace run_model
