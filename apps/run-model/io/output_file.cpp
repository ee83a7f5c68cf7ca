// Drafts a file, then renames it into place.
#include "io/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "io/console.h"

namespace run_model {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftPrefix = ".run-model-";

void remove_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

struct Drafts {
  std::mutex mutex;
  std::vector<fs::path> folders;
  bool are_watched = false;
};

const std::shared_ptr<Drafts>& all_drafts() {
  static const auto drafts = std::make_shared<Drafts>();
  return drafts;
}

// A thread waits for the signals, since a handler may not walk a folder.
void remove_on_signal(const fs::path& folder) {
  const std::shared_ptr<Drafts>& drafts = all_drafts();
  const std::lock_guard lock(drafts->mutex);
  drafts->folders.push_back(folder);
  if (std::exchange(drafts->are_watched, true)) return;
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A limit on file size then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  std::thread([signals, shared = drafts] {
    int number = 0;
    sigwait(&signals, &number);
    const std::lock_guard waiting(shared->mutex);
    for (const fs::path& each : shared->folders) remove_folder(each);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
  }).detach();
}

bool synchronise(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY);
  if (descriptor < 0) return false;
  const bool done = fsync(descriptor) == 0;
  return close(descriptor) == 0 && done;
}

}  // namespace

OutputFile::OutputFile(const fs::path& path, std::string_view label)
    : name_(path), is_stream_(fs::exists(path) && !fs::is_regular_file(path)) {
  if (!path.has_filename() || fs::is_directory(path)) {
    fail("{}: expected a file to write, found a folder", name_);
  }
  target_ = is_stream_ ? path : fs::weakly_canonical(fs::absolute(path));
  std::string folder = (is_stream_ ? fs::temp_directory_path() : target_.parent_path()) /
                       fmt::format("{}{}XXXXXX", kDraftPrefix, label);
  if (mkdtemp(folder.data()) == nullptr) fail_with_errno(name_, "write");
  folder_ = folder;
  remove_on_signal(folder_);
}

OutputFile::~OutputFile() {
  const std::lock_guard lock(all_drafts()->mutex);
  remove_folder(folder_);
  std::erase(all_drafts()->folders, folder_);
}

void OutputFile::remove_drafts(const fs::path& folder, std::string_view label) {
  const std::string prefix = fmt::format("{}{}", kDraftPrefix, label);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().native().starts_with(prefix)) remove_folder(entry.path());
  }
}

void OutputFile::append(std::string_view bytes) {
  if (!stream_.is_open()) stream_.open(draft(), std::ios::binary);
  if (!(stream_ << bytes)) fail_with_errno(name_, "write");
}

void OutputFile::overwrite_start(std::string_view bytes) {
  stream_.seekp(0);
  append(bytes);
}

void OutputFile::commit() {
  if (stream_.is_open()) stream_.close();
  if (!stream_) fail_with_errno(name_, "write");
  if (is_stream_) {
    std::ofstream target(target_, std::ios::binary);
    target << std::ifstream(draft(), std::ios::binary).rdbuf();
    if (!target.flush()) fail_with_errno(name_, "write");
    return;
  }
  if (!synchronise(draft())) fail_with_errno(name_, "write");
  if (fs::exists(target_)) fs::permissions(draft(), fs::status(target_).permissions());
  if (rename(draft().c_str(), target_.c_str()) != 0) fail_with_errno(name_, "write");
  // So that after a power cut, no later file is there without this one. Not every system can.
  synchronise(target_.parent_path());
}

}  // namespace run_model
