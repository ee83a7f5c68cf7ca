// Writes a job's results into a folder of shards, going on from where an earlier run stopped.
#pragma once

#include <list>

#include "io/digest.h"
#include "io/output_file.h"
#include "io/text_source.h"
#include "shards/manifest.h"

namespace run_model {

// Holds a folder for one process, until that ends in any way.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder);  // makes the folder if need be
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

class ShardWriter {
 public:
  // Passes over the rows that are done. Fails, changing nothing, if the folder is another job's.
  ShardWriter(const OutputArguments& output, ShardJob job, TextSource& source);

  size_t rows_done() const { return manifest_.done.count; }
  // The last batch's results must all have been appended. Each text has an id. Null at the end.
  const TextBatch* next();
  void append(std::string_view results) { drafts_.front().append(results); }

 private:
  [[noreturn]] void refuse(std::string_view difference) const;
  void require_same_job(const Manifest& earlier) const;
  void resume(const Manifest& earlier);
  [[noreturn]] void fail_on_changed_input() const;
  TextBatch* read(size_t most);
  void open_shard();
  void close_shard();
  void finish();
  void save_manifest() const;

  Path folder_;
  FolderLock lock_;
  TextSource& source_;
  Manifest manifest_;
  Digest rows_digest_, shards_digest_;
  size_t rows_read_ = 0;
  std::list<OutputFile> drafts_;  // of the open shard
};

}  // namespace run_model
