// What Ingot asks of the hub: a repository's files, a file's size and checksum, and its bytes.
#pragma once

#include <filesystem>
#include <set>

#include "text/hub/http.h"

namespace ingot::hub {

struct Listing {
  std::string commit;
  std::set<std::string> files;  // without any whose name could lead outside a folder
};

struct RemoteFile {
  std::string path;  // after the endpoint
  std::string checksum;
  uint64_t size;
};

// Passing failures are tried again. The rest are thrown as Unavailable.
class HubClient {
 public:
  using Progress = std::function<void(uint64_t done)>;

  Listing list(const std::string& repository, const std::string& revision);
  RemoteFile describe(const std::string& repository, const std::string& commit,
                      const std::string& file);
  // Goes on from what `part` holds. It ends whole and verified, or else keeps what may be of use.
  void download(const RemoteFile& file, const std::filesystem::path& part,
                const Progress& progress);

 private:
  HttpReply send(const HttpRequest& request);
  void append_rest(const RemoteFile& file, const std::filesystem::path& part,
                   const Progress& progress);

  HttpClient http_;
};

}  // namespace ingot::hub
