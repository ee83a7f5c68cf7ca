// manifest.json: what a folder of shards was made from, and how far the job has come.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace run_model {

// All that decides the results, but for the input.
struct ShardJob {
  std::string command, model_digest;
  std::map<std::string, std::string> options;  // only those that were given, so others can be added
  std::optional<size_t> dimensions;            // if the results are vectors, and not lines

  // 0 stands for an option that was not given.
  void add_count(const char* option, size_t count) {
    if (count > 0) options[option] = std::to_string(count);
  }
};

struct Rows {
  size_t count = 0;
  std::string digest;  // of their texts and ids

  bool operator==(const Rows&) const = default;
};

// Its size does not grow with the job, since it is written again after each shard.
struct Manifest {
  static Manifest read(const std::filesystem::path& file);
  std::string to_json() const;
  // The names of a shard's files: the results, and for vectors, the ids.
  std::vector<std::string> files_of(size_t shard) const;

  ShardJob job;
  size_t shard_size = 0;
  std::optional<Rows> input;  // that of a pipe is known only at its end
  size_t shards = 0;
  Rows done;
  std::string shards_digest;  // of their files' bytes

  bool is_complete() const { return input == done; }
};

}  // namespace run_model
