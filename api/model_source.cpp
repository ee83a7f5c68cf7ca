// Passes a download's progress and warnings to the host.
#include "api/model_source.h"

#include "api/boundary.h"
#include "api/log.h"

namespace ingot {

ModelSource source_of(const char* path, const ingot_model_options& options) {
  hub::HubOptions hub{.offline = options.offline};
  if (options.revision != nullptr) hub.revision = options.revision;
  hub.progress = [report = options.progress, context = options.progress_context](
                     const std::string& file, uint64_t done, uint64_t total) {
    if (report != nullptr && !report(context, file.c_str(), done, total)) throw Cancelled{};
  };
  hub.warn = [](const std::string& message) { logger().warn(std::string_view(message)); };
  return {required(path, "path"), options.file != nullptr ? options.file : "", std::move(hub)};
}

}  // namespace ingot
