// One commit of a repository, whose files come from the cache or else from the hub.
#pragma once

#include <optional>

#include "text/hub/cache.h"
#include "text/hub/client.h"
#include "text/hub/options.h"
#include "text/needed_files.h"

namespace ingot::hub {

class Repository final : public FileSupply {
 public:
  // Lets `work` fetch files of the revision's commit. If the hub fails, it runs again on the commit
  // that the cache has. With `prefers_cache`, the hub is asked only for what the cache does not
  // know.
  static void use(const std::string& name, const HubOptions& options, bool prefers_cache,
                  const std::function<void(Repository&)>& work);

  const std::filesystem::path& folder() const { return folder_; }
  // Without the hub, these see only the cached files.
  bool has(const std::string& file);
  const std::set<std::string>& files();
  bool is_online() const { return online_; }
  bool is_known_absent(const std::string& file) const;
  // Without the hub, `fetch` fails on a file that is known to exist and is not cached. After this,
  // it fails on any that is not known to be absent.
  void require_whole_cache() { requires_whole_cache_ = true; }

  void fetch(const std::filesystem::path& file) override;
  void fetch_matching(const std::filesystem::path& folder,
                      bool (*matches)(std::string_view)) override;

 private:
  Repository(const std::string& name, const HubOptions& options);
  void set_commit(const std::string& commit);
  void list(const std::string& revision);
  void download(const std::string& file);
  template <class Work>
  void with_client(const std::string& subject, const Work& work);

  std::string name_, commit_;
  const HubOptions& options_;
  RepositoryCache cache_;
  std::filesystem::path folder_;
  bool online_;
  bool requires_whole_cache_ = false;
  std::optional<std::set<std::string>> files_;
  std::optional<HubClient> client_;
};

}  // namespace ingot::hub
