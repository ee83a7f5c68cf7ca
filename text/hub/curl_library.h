// libcurl, which is loaded by the first request and not before.
#pragma once

namespace ingot::hub {

// A function of libcurl, or of the libcrypto that it links.
void* curl_symbol(const char* name);

}  // namespace ingot::hub

#define INGOT_CURL_FUNCTION(name) \
  reinterpret_cast<decltype(&(name))>(::ingot::hub::curl_symbol(#name))
