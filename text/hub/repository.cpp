// Moves a branch's ref only once all that was asked for is there.
#include "text/hub/repository.h"

#include <algorithm>

#include "text/hub/environment.h"
#include "text/hub/names.h"

namespace ingot::hub {
namespace {

namespace fs = std::filesystem;
using Kind = Unavailable::Kind;

bool is_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

}  // namespace

Repository::Repository(const std::string& name, const HubOptions& options)
    : name_(name),
      options_(options),
      cache_(name),
      online_(!options.offline && offline_variable() == nullptr) {}

// Whatever fails here is the fault of the hub, the network or the cache.
template <class Work>
void Repository::with_client(const std::string& subject, const Work& work) {
  try {
    work(client_ ? *client_ : client_.emplace());
  } catch (const Unavailable& error) {
    throw Unavailable(subject + error.what(), error.kind);
  } catch (const Error& error) {
    throw Unavailable(subject + error.what(), Kind::lasting);
  } catch (const fs::filesystem_error& error) {
    throw Unavailable(subject + error.what(), Kind::lasting);
  }
}

void Repository::use(const std::string& name, const HubOptions& options, bool prefers_cache,
                     const std::function<void(Repository&)>& work) {
  const std::string revision = options.revision.value_or("main");
  if (!is_inner_path(revision)) fail("\"{}\" is not a branch, a tag or a commit", revision);
  Repository self(name, options);
  const bool is_pinned = is_git_hash(revision);
  std::optional<std::string> cached = is_pinned ? revision : self.cache_.commit_of(revision);
  std::error_code absent;
  if (cached && !fs::is_directory(self.cache_.snapshot(*cached), absent)) cached.reset();

  const char* variable = offline_variable();
  Unavailable reason(
      std::format("it is not in {}, and {} turns downloads off", cache_folder().string(),
                  variable != nullptr ? variable : "the offline option"),
      Kind::lasting);
  const bool asks_hub = self.online_;
  if (asks_hub) {
    try {
      if (cached && (is_pinned || prefers_cache)) {
        self.set_commit(*cached);
      } else {
        self.list(revision);
      }
      work(self);
      if (is_pinned || cached == self.commit_) return;
      self.with_client("", [&](HubClient&) { self.cache_.set_commit(revision, self.commit_); });
      return;
    } catch (const Unavailable& error) {
      // The cached commit is then known to lack a file.
      if (self.files_ && cached == self.commit_) throw;
      reason = error;
    }
  }
  if (!cached) throw Unavailable(reason);
  self.online_ = false;
  self.set_commit(*cached);
  try {
    work(self);
  } catch (const Unavailable& lacking) {
    throw Unavailable(std::format("{}: {}", lacking.what(), reason.what()), reason.kind);
  }
  if (asks_hub) options.warn(std::format("{}: using the cached copy: {}", name, reason.what()));
}

void Repository::set_commit(const std::string& commit) {
  commit_ = commit;
  folder_ = cache_.snapshot(commit);
  files_.reset();
}

void Repository::list(const std::string& revision) {
  with_client("", [&](HubClient& client) {
    Listing listing = client.list(name_, revision);
    set_commit(listing.commit);
    files_ = std::move(listing.files);
  });
}

const std::set<std::string>& Repository::files() {
  if (!files_ && online_) list(std::string(commit_));
  return files_ ? *files_ : files_.emplace(cache_.files_of(commit_));
}

bool Repository::is_known_absent(const std::string& file) const {
  return is_inner_path(file) && cache_.is_known_absent(commit_, file);
}

bool Repository::has(const std::string& file) {
  if (!is_inner_path(file)) return false;
  if (is_file(folder_ / file)) return true;
  if (!online_ || (!files_ && is_known_absent(file))) return false;
  if (files().contains(file)) return true;
  cache_.note_absent(commit_, file);
  return false;
}

void Repository::fetch(const fs::path& file) {
  const std::string inner = file.lexically_normal().lexically_relative(folder_);
  if (!is_inner_path(inner) || is_file(folder_ / inner)) return;
  if (has(inner)) return download(inner);
  if (online_ || is_known_absent(inner)) return;
  if (requires_whole_cache_ || cache_.wanted_files(commit_).contains(inner)) {
    throw Unavailable(std::format("{} is not cached", inner), Kind::lasting);
  }
}

void Repository::fetch_matching(const fs::path& folder, bool (*matches)(std::string_view)) {
  const fs::path wanted = (folder / "").lexically_normal();
  const auto is_wanted = [&](const std::string& name) {
    const fs::path file = folder_ / name;
    return file.parent_path() / "" == wanted && matches(file.filename().native());
  };
  // A cached match spares the request for a listing.
  if (!files_ && std::ranges::any_of(cache_.files_of(commit_), is_wanted)) return;
  for (const std::string& name : online_ ? files() : cache_.wanted_files(commit_)) {
    if (is_wanted(name)) fetch(folder_ / name);
  }
}

void Repository::download(const std::string& file) {
  cache_.note_wanted(commit_, file);
  with_client(file + ": ", [&](HubClient& client) {
    const RemoteFile remote = client.describe(name_, commit_, file);
    const auto progress = [&](uint64_t done) { options_.progress(file, done, remote.size); };
    cache_.add(
        commit_, file, remote.checksum, remote.size,
        [&](const fs::path& part) { client.download(remote, part, progress); }, progress);
  });
}

}  // namespace ingot::hub
