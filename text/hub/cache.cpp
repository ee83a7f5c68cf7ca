// blobs/CHECKSUM holds the bytes, snapshots/COMMIT/FILE links to them, and refs/BRANCH names a
// commit.
#include "text/hub/cache.h"

#include <fstream>

#include "runtime/error.h"
#include "runtime/os/file_lock.h"
#include "runtime/os/growing_file.h"
#include "text/hub/environment.h"
#include "text/hub/names.h"

namespace ingot::hub {
namespace {

namespace fs = std::filesystem;

fs::path with_folder(fs::path file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) fail("{}: cannot write: {}", file.parent_path().string(), error.message());
  return file;
}

std::optional<uint64_t> size_of_file(const fs::path& file) {
  std::error_code absent;
  const uint64_t size = fs::file_size(file, absent);
  return absent ? std::nullopt : std::optional(size);
}

std::set<std::string> files_under(const fs::path& root) {
  std::set<std::string> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root, absent)) {
    if (entry.is_regular_file(absent)) files.insert(entry.path().lexically_relative(root));
  }
  return files;
}

void leave_mark(const fs::path& snapshot, const fs::path& mark) {
  std::error_code ignored;
  fs::create_directories(snapshot, ignored);
  fs::create_directories(mark.parent_path(), ignored);
  const std::ofstream empty(mark);
}

}  // namespace

RepositoryCache::RepositoryCache(const std::string& repository) {
  std::string name = "models--" + repository;
  if (const size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  const fs::path root = cache_folder();
  folder_ = root / name;
  locks_ = root / ".locks" / name;
}

fs::path RepositoryCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

std::set<std::string> RepositoryCache::files_of(const std::string& commit) const {
  return files_under(snapshot(commit));
}

std::optional<std::string> RepositoryCache::commit_of(const std::string& revision) const {
  std::string commit;
  const fs::path ref = folder_ / "refs" / revision;
  if (size_of_file(ref).value_or(UINT64_MAX) < 64) std::ifstream(ref) >> commit;
  return is_git_hash(commit) ? std::optional(commit) : std::nullopt;
}

void RepositoryCache::set_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  // huggingface_hub calls a cache corrupt if a ref names no snapshot.
  with_folder(snapshot(commit) / "");
  const FileLock lock(with_folder(locks_ / "refs.lock"), [] {});
  const fs::path draft = locks_ / "refs.incomplete";
  GrowingFile file(draft);
  file.clear();
  file.require_room_for(commit.size());
  file.append(commit);
  fs::rename(draft, with_folder(folder_ / "refs" / revision));
}

bool RepositoryCache::is_known_absent(const std::string& commit, const std::string& file) const {
  return size_of_file(folder_ / ".no_exist" / commit / file).has_value();
}

void RepositoryCache::note_absent(const std::string& commit, const std::string& file) const {
  if (is_known_absent(commit, file)) return;
  leave_mark(snapshot(commit), folder_ / ".no_exist" / commit / file);
}

std::set<std::string> RepositoryCache::wanted_files(const std::string& commit) const {
  return files_under(folder_ / ".ingot_wanted" / commit);
}

void RepositoryCache::note_wanted(const std::string& commit, const std::string& file) const {
  leave_mark(snapshot(commit), folder_ / ".ingot_wanted" / commit / file);
}

void RepositoryCache::add(const std::string& commit, const std::string& file,
                          const std::string& checksum, uint64_t size,
                          const std::function<void(const fs::path&)>& complete,
                          const std::function<void(uint64_t)>& waiting) const {
  const fs::path blob = folder_ / "blobs" / checksum, link = snapshot(commit) / file;
  const fs::path part = blob.string() + ".incomplete";
  with_folder(link);
  const FileLock lock(with_folder(locks_ / (checksum + ".lock")),
                      [&] { waiting(std::min(size_of_file(part).value_or(0), size)); });
  if (size_of_file(blob) != size) {
    complete(with_folder(part));
    fs::rename(part, blob);
  }
  if (fs::exists(link)) return;
  fs::remove(link);  // it may lead to a blob that is gone
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
}

}  // namespace ingot::hub
