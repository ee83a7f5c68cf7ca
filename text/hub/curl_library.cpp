// Finds libcurl where the loader would have, had Ingot been linked with it.
#include "text/hub/curl_library.h"

#include "runtime/error.h"
#include "runtime/os/shared_library.h"

namespace ingot::hub {

void* curl_symbol(const char* name) {
  return in_context([] { return "downloads need libcurl, built with OpenSSL"; },
                    [&] { return load_symbol("libcurl.so.4", name); });
}

}  // namespace ingot::hub
