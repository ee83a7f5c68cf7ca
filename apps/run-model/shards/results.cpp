// Also moves the progress bar.
#include "shards/results.h"

namespace run_model {
namespace {

bool is_folder_path(const OutputArguments& output) {
  return output.path && output.path->native().ends_with('/');
}

}  // namespace

bool wants_shards(const OutputArguments& output, bool may_be_file) {
  if (is_folder_path(output)) return true;
  if (output.path && (!may_be_file || is_directory(*output.path))) {
    fail("{0}: for a folder of shards, end it in a slash: -o {0}/; {1}", output.path->string(),
         may_be_file ? "or name an .npy file" : "for one file, redirect standard output");
  }
  if (output.shard_size) fail("--shard-size is for -o DIR/");
  return false;
}

// Threads and the sizes of batches are left out: a job may go on with less memory or on other
// cores.
ShardJob shard_job(const char* command, const ModelArguments& arguments,
                   const ingot::Model& model) {
  const ingot::ModelOptions& options = arguments.options;
  ShardJob job{command, model.digest()};
  for (const auto& [name, precision] : kPrecisions) {
    if (options.precision == precision) job.options["--precision"] = name;
  }
  if (options.device == ingot::Device::cuda) job.options["--device"] = "cuda";
  if (!options.fusion) job.options["--no-fusion"] = "";
  return job;
}

Results::Results(TextSource& source, const OutputArguments& output,
                 const std::function<ShardJob()>& describe, bool prints)
    : source_(source), progress_(source.total(), prints && !is_folder_path(output)) {
  if (is_folder_path(output)) last_size_ = shards_.emplace(output, describe(), source).rows_done();
}

const TextBatch* Results::next() {
  flush_results();
  progress_.advance(last_size_);
  const TextBatch* batch = shards_ ? shards_->next() : source_.next();
  last_size_ = batch != nullptr ? batch->texts.size() : 0;
  return batch;
}

void Results::append(std::string_view bytes) { shards_ ? shards_->append(bytes) : print(bytes); }

}  // namespace run_model
