// Gives a command its texts, and takes its results to standard output or, with `-o DIR/`, to
// shards.
#pragma once

#include <functional>

#include "io/console.h"
#include "shards/shard_writer.h"

namespace run_model {

// Fails unless the path, if there is one, is a folder's, or else may be a file's.
bool wants_shards(const OutputArguments& output, bool may_be_file);

// With the options that every command has.
ShardJob shard_job(const char* command, const ModelArguments& arguments, const ingot::Model& model);

class Results {
 public:
  // `describe` is called only for shards. `prints` says whether results are printed otherwise.
  Results(TextSource& source, const OutputArguments& output,
          const std::function<ShardJob()>& describe, bool prints);

  // Null at the end.
  const TextBatch* next();
  void append(std::string_view bytes);

 private:
  TextSource& source_;
  std::optional<ShardWriter> shards_;
  Progress progress_;
  size_t last_size_ = 0;
};

}  // namespace run_model
