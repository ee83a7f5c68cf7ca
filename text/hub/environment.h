// The environment variables of Hugging Face's own client, and those for certificates.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace ingot::hub {

std::filesystem::path cache_folder();
const char* offline_variable();  // the one that turns downloads off, or null
std::string endpoint();          // without a final slash
std::string token();             // empty if there is none

// How long an answer may stall.
std::chrono::seconds metadata_timeout();
std::chrono::seconds download_timeout();

// The authorities to trust. Either may be empty.
struct Certificates {
  std::string file, folder;
};
Certificates certificates();

}  // namespace ingot::hub
