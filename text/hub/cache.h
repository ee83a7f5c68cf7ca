// One repository's part of the cache that huggingface_hub keeps too.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>

namespace ingot::hub {

// Names, revisions, commits and checksums must have passed the checks of names.h.
class RepositoryCache {
 public:
  explicit RepositoryCache(const std::string& repository);

  std::filesystem::path snapshot(const std::string& commit) const;
  std::set<std::string> files_of(const std::string& commit) const;

  std::optional<std::string> commit_of(const std::string& revision) const;
  void set_commit(const std::string& revision, const std::string& commit) const;

  bool is_known_absent(const std::string& commit, const std::string& file) const;
  void note_absent(const std::string& commit, const std::string& file) const;  // if it can
  // Those whose download ever began, so that a part of a model is not taken for the whole.
  std::set<std::string> wanted_files(const std::string& commit) const;
  void note_wanted(const std::string& commit, const std::string& file) const;

  // Links the file to its blob. Unless that is there, `complete` must first fill the path that it
  // is given. While another process does so, `waiting` hears how far that one is.
  void add(const std::string& commit, const std::string& file, const std::string& checksum,
           uint64_t size, const std::function<void(const std::filesystem::path&)>& complete,
           const std::function<void(uint64_t)>& waiting) const;

 private:
  std::filesystem::path folder_, locks_;
};

}  // namespace ingot::hub
