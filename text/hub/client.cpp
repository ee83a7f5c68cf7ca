// Uses the hub's /api/models and /resolve addresses. No text of a reply reaches a message.
#include "text/hub/client.h"

#include <charconv>
#include <thread>
#include <utility>

#include "runtime/os/growing_file.h"
#include "text/hub/checksum.h"
#include "text/hub/environment.h"
#include "text/hub/names.h"
#include "text/settings.h"

namespace ingot::hub {
namespace {

namespace fs = std::filesystem;
using Kind = Unavailable::Kind;

constexpr size_t kLongestListing = size_t{32} << 20;

// Tries three times, and three more whenever `work` says that it got further.
template <class Work>
auto with_retries(const Work& work) {
  for (int failures = 0;;) {
    bool got_further = false;
    try {
      return work(got_further);
    } catch (const Unavailable& error) {
      failures = got_further ? 0 : failures + 1;
      if (error.kind != Kind::passing || failures == 3) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(250) * failures * failures);
  }
}

// A large file's reply is a redirect that describes it.
bool describes_link(const HttpReply& reply) {
  return reply.headers.contains("x-linked-etag") && reply.headers.contains("x-linked-size");
}

std::string without_quotes(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

std::optional<uint64_t> number_in(const std::string& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<Listing> parse_listing(std::string_view body) {
  try {
    const Settings reply("", body);
    Listing listing{reply.text("sha").value_or("")};
    for (const Settings& entry : reply.section("siblings").items()) {
      std::string name = entry.text("rfilename").value_or("");
      if (is_inner_path(name)) listing.files.insert(std::move(name));
    }
    return is_git_hash(listing.commit) ? std::optional(std::move(listing)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

HttpReply HubClient::send(const HttpRequest& request) {
  HttpReply reply = http_.send(request);
  const long status = reply.status;
  if (status / 100 == 2 || (status / 100 == 3 && request.is_enough && request.is_enough(reply))) {
    return reply;
  }
  const auto with = [&](std::string_view what, Kind kind) {
    return Unavailable(std::format("{} {} (HTTP {})", http_.origin(), what, status), kind);
  };
  const std::string code = reply.header("x-error-code");
  const std::string access =
      http_.has_token() ? "a token with access to it, which this one lacks" : "a token in HF_TOKEN";
  if (code == "RevisionNotFound") throw with("has no such revision", Kind::lasting);
  if (code == "EntryNotFound") throw with("has no such file", Kind::lasting);
  if (code == "GatedRepo") {
    throw with("gates this repository: accept its terms there; it needs " + access, Kind::lasting);
  }
  if (status == 401 || status == 403 || status == 404) {
    throw with("has no such repository, unless it is private and needs " + access, Kind::lasting);
  }
  throw with("failed", status == 429 || status >= 500 ? Kind::passing : Kind::lasting);
}

Listing HubClient::list(const std::string& repository, const std::string& revision) {
  std::string body;
  const HttpRequest request{
      .path = std::format("/api/models/{}/revision/{}", repository, url_escaped(revision, false)),
      .timeout = metadata_timeout(),
      .receive = [&](const HttpReply&, std::string_view bytes) {
        body += bytes;
        if (body.size() <= kLongestListing) return;
        fail("the list of files is over the limit of {} MiB", kLongestListing >> 20);
      }};
  with_retries([&](bool&) {
    body.clear();
    send(request);
  });
  std::optional<Listing> listing = parse_listing(body);
  if (!listing) fail("{} did not answer with a commit and its files", http_.origin());
  if (is_git_hash(revision) && listing->commit != revision) {
    fail("{} answered with another commit, {}", http_.origin(), listing->commit);
  }
  return std::move(*listing);
}

RemoteFile HubClient::describe(const std::string& repository, const std::string& commit,
                               const std::string& file) {
  const HttpRequest request{
      .path = std::format("/{}/resolve/{}/{}", repository, commit, url_escaped(file, true)),
      .timeout = metadata_timeout(),
      .is_enough = describes_link};
  const HttpReply reply = with_retries([&](bool&) { return send(request); });
  const auto either = [&](const char* linked, const char* own) {
    return reply.header(reply.headers.contains(linked) ? linked : own);
  };
  const std::string checksum = without_quotes(either("x-linked-etag", "etag"));
  const std::optional<uint64_t> size = number_in(either("x-linked-size", "content-length"));
  if (!is_git_hash(checksum) && !is_sha256(checksum)) {
    fail("{} gives no checksum: its ETag is neither a SHA-1 nor a SHA-256", http_.origin());
  }
  if (!size) fail("{} gives no size", http_.origin());
  return {request.path, checksum, *size};
}

void HubClient::append_rest(const RemoteFile& file, const fs::path& part,
                            const Progress& progress) {
  GrowingFile target(part);
  if (target.size() > file.size) target.clear();
  target.require_room_for(file.size);
  uint64_t furthest = target.size();
  with_retries([&](bool& got_further) {
    progress(target.size());
    if (target.size() == file.size) return;
    bool has_started = false;
    const auto receive = [&](const HttpReply& reply, std::string_view bytes) {
      if (!std::exchange(has_started, true)) {
        // A server may ignore the range.
        if (reply.status != 206) target.clear();
        const std::string range = std::format("bytes {}-", target.size());
        if (reply.status == 206 && !reply.header("content-range").starts_with(range)) {
          fail("the server sent another part of the file than was asked for");
        }
      }
      if (bytes.size() > file.size - target.size()) {
        target.clear();
        fail("the server sent more than the {} bytes that it announced", file.size);
      }
      target.append(bytes);
      got_further |= target.size() > furthest;
      furthest = std::max(furthest, target.size());
    };
    send({file.path, download_timeout(), target.size(), receive, [&] { progress(target.size()); }});
    if (target.size() == file.size) return;
    throw Unavailable(std::format("the server sent {} of {} bytes", target.size(), file.size),
                      Kind::passing);
  });
  target.synchronise();
}

void HubClient::download(const RemoteFile& file, const fs::path& part, const Progress& progress) {
  while (true) {
    const bool resumes = fs::exists(part);
    append_rest(file, part, progress);
    if (has_checksum(part, file.checksum, [&] { progress(file.size); })) return;
    fs::remove(part);
    // What an earlier process left may have been the fault.
    if (!resumes)
      fail("what arrived does not have the checksum {}, so it was removed", file.checksum);
  }
}

}  // namespace ingot::hub
