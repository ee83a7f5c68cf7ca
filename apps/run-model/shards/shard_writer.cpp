// A shard counts once the manifest does, and the manifest is replaced after the shard is on disk.
#include "shards/shard_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "io/console.h"
#include "io/npy.h"

namespace run_model {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDefaultShardSize = 10'000;
constexpr std::string_view kDraftLabel = "shard-";
constexpr const char* kManifestName = "manifest.json";

int open_lock_file(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("{}: cannot make the folder: {}", folder.string(), error.message());
  const int descriptor = open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW, 0666);
  if (descriptor < 0) fail_with_errno(folder.string(), "write");
  return descriptor;
}

std::string as_given(const ShardJob& job, const std::string& option) {
  const auto found = job.options.find(option);
  if (found == job.options.end()) return "without " + option;
  return fmt::format("with {}{}{}", option, found->second.empty() ? "" : " ", found->second);
}

}  // namespace

FolderLock::FolderLock(const Path& folder) : descriptor_(open_lock_file(folder)) {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const int cause = errno;
  close(descriptor_);
  if (cause == EWOULDBLOCK) fail("{}: another process is writing there", folder.string());
  errno = cause;
  fail_with_errno(folder.string(), "lock");
}

FolderLock::~FolderLock() { close(descriptor_); }

ShardWriter::ShardWriter(const OutputArguments& output, ShardJob job, TextSource& source)
    : folder_(output.path.value_or("")), lock_(folder_), source_(source) {
  manifest_.job = std::move(job);
  manifest_.shard_size = output.shard_size.value_or(kDefaultShardSize);
  manifest_.done.digest = rows_digest_.hexadecimal();
  manifest_.shards_digest = shards_digest_.hexadecimal();
  if (const auto& digest = source.digest()) manifest_.input = {source.total(), *digest};
  std::optional<Manifest> earlier;
  std::vector<std::string> uncounted;  // a shard that was written just before a kill
  if (fs::exists(folder_ / kManifestName)) {
    earlier = Manifest::read(folder_ / kManifestName);
    uncounted = earlier->files_of(earlier->shards);
  }
  // A job that has no results yet may be started again in any way.
  const bool resumes = earlier && earlier->shards > 0;
  if (resumes) {
    resume(*earlier);
  } else {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("part-") && std::ranges::count(uncounted, name) == 0) {
        refuse(fmt::format("it holds {} and no manifest that counts it", name));
      }
    }
  }
  for (const std::string& name : uncounted) fs::remove(folder_ / name);
  OutputFile::remove_drafts(folder_, kDraftLabel);
  if (!resumes || earlier->input != manifest_.input) save_manifest();
}

void ShardWriter::refuse(std::string_view difference) const {
  fail("{}: cannot resume: {}; to start anew, remove the folder or name another", folder_.string(),
       difference);
}

void ShardWriter::require_same_job(const Manifest& earlier) const {
  const ShardJob &then = earlier.job, &now = manifest_.job;
  if (then.command != now.command) refuse(fmt::format("it was made by `{}`", then.command));
  if (then.model_digest != now.model_digest) {
    refuse("it was made with another model, or the model's files have changed");
  }
  for (const ShardJob* job : {&then, &now}) {
    for (const auto& [option, value] : job->options) {
      if (as_given(then, option) == as_given(now, option)) continue;
      refuse(fmt::format("the options differ: it was made {}, and this is {}",
                         as_given(then, option), as_given(now, option)));
    }
  }
  if (then.dimensions != now.dimensions) refuse("its vectors have another size");
  if (earlier.shard_size != manifest_.shard_size) {
    refuse(fmt::format("the options differ: it was made with --shard-size {}", earlier.shard_size));
  }
  if (earlier.input && manifest_.input && earlier.input != manifest_.input) {
    refuse(fmt::format("the input differs from the {} texts that it was made from",
                       earlier.input->count));
  }
  if (earlier.input && !manifest_.input && !earlier.is_complete()) {
    refuse("its input was a file, and a pipe cannot be compared with that in advance");
  }
}

void ShardWriter::resume(const Manifest& earlier) {
  require_same_job(earlier);
  for (size_t shard = 0; shard < earlier.shards; ++shard) {
    for (const std::string& name : earlier.files_of(shard)) {
      if (!fs::is_regular_file(folder_ / name)) refuse(name + " is missing");
      shards_digest_.add_file(folder_ / name);
    }
  }
  if (shards_digest_.hexadecimal() != earlier.shards_digest) {
    refuse("a shard has changed since it was written");
  }
  while (rows_read_ < earlier.done.count && read(earlier.done.count - rows_read_) != nullptr) {
  }
  if (Rows{rows_read_, rows_digest_.hexadecimal()} != earlier.done) {
    refuse(fmt::format("the input differs within the {} texts that are done", earlier.done.count));
  }
  if (earlier.is_complete()) {
    if (read(1) != nullptr) refuse("the input differs: it goes on after the texts that are done");
    manifest_.input = earlier.input;
  }
  manifest_.shards = earlier.shards;
  manifest_.done = earlier.done;
  manifest_.shards_digest = earlier.shards_digest;
  report_note(fmt::format("{}: {} texts are done already", folder_.string(), rows_read_));
}

TextBatch* ShardWriter::read(size_t most) {
  TextBatch* batch = source_.next_full(most);
  if (batch == nullptr) return nullptr;
  for (size_t i = 0; i < batch->texts.size(); ++i, ++rows_read_) {
    rows_digest_.add_row(batch->texts[i], batch->ids[i]);
    if (batch->ids[i].empty()) batch->ids[i] = std::to_string(rows_read_);
  }
  return batch;
}

// No batch spans two shards, so a resumed run makes the same batches, and with them the same bytes.
const TextBatch* ShardWriter::next() {
  if (rows_read_ - rows_done() == manifest_.shard_size) {
    close_shard();
    save_manifest();
  }
  const TextBatch* batch = read(manifest_.shard_size - (rows_read_ - rows_done()));
  if (batch == nullptr) {
    finish();
    return nullptr;
  }
  if (manifest_.input && rows_read_ > manifest_.input->count) fail_on_changed_input();
  if (drafts_.empty()) open_shard();
  if (manifest_.job.dimensions) {
    for (const std::string& id : batch->ids) drafts_.back().append(id + '\n');
  }
  return batch;
}

void ShardWriter::open_shard() {
  for (const std::string& name : manifest_.files_of(manifest_.shards)) {
    drafts_.emplace_back(folder_ / name, kDraftLabel);
  }
  if (const auto width = manifest_.job.dimensions) append(npy_matrix_header(0, *width));
}

void ShardWriter::close_shard() {
  if (const auto width = manifest_.job.dimensions) {
    drafts_.front().overwrite_start(npy_matrix_header(rows_read_ - rows_done(), *width));
  }
  for (OutputFile& file : drafts_) {
    file.commit();
    shards_digest_.add_file(file.name());
  }
  drafts_.clear();
  ++manifest_.shards;
  manifest_.done = {rows_read_, rows_digest_.hexadecimal()};
  manifest_.shards_digest = shards_digest_.hexadecimal();
}

void ShardWriter::finish() {
  const Rows all{rows_read_, rows_digest_.hexadecimal()};
  if (manifest_.input && manifest_.input != all) fail_on_changed_input();
  if (manifest_.is_complete()) return;
  if (!drafts_.empty()) close_shard();
  manifest_.input = all;
  save_manifest();
}

void ShardWriter::fail_on_changed_input() const {
  fail("{}: the input changed while it was being read", folder_.string());
}

void ShardWriter::save_manifest() const {
  OutputFile file(folder_ / kManifestName, kDraftLabel);
  file.append(manifest_.to_json());
  file.commit();
}

}  // namespace run_model
