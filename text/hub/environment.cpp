// Reads the variables as huggingface_hub's constants.py does, but anew for each load.
#include "text/hub/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "runtime/error.h"
#include "runtime/os/mapped_file.h"
#include "text/hub/names.h"

namespace ingot::hub {
namespace {

namespace fs = std::filesystem;

// The first that is set and not empty.
std::string first_of(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = secure_getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

bool is_true(const std::string& value) {
  const std::string word = lowercase(value);
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

// Replaces a first "~", $NAME and ${NAME}, since no shell has seen a value from an environment
// file.
fs::path expanded(std::string text) {
  if (text == "~" || text.starts_with("~/")) {
    const std::string home = first_of({"HOME"});
    if (home.empty()) fail("there is no home folder for the hub's cache; set HF_HOME");
    text.replace(0, 1, home);
  }
  for (size_t at = text.find('$'); at != std::string::npos; at = text.find('$', at)) {
    const bool braced = text[at + 1] == '{';
    const size_t start = at + 1 + braced;
    size_t end = start;
    while (std::isalnum(static_cast<unsigned char>(text[end])) != 0 || text[end] == '_') ++end;
    const std::string value = first_of({text.substr(start, end - start).c_str()});
    const bool replaces = !value.empty() && (!braced || text[end] == '}');
    if (replaces) text.replace(at, end + braced - at, value);
    at += replaces ? value.size() : 1;
  }
  return fs::absolute(text).lexically_normal();
}

// What one of the variables names, or else an entry of Hugging Face's home folder.
fs::path place(std::initializer_list<const char*> variables, const char* entry) {
  if (const std::string given = first_of(variables); !given.empty()) return expanded(given);
  if (const std::string home = first_of({"HF_HOME"}); !home.empty()) return expanded(home) / entry;
  const std::string base = first_of({"XDG_CACHE_HOME"});
  return expanded(base.empty() ? "~/.cache" : base) / "huggingface" / entry;
}

std::string stored_token() {
  if (first_of({"HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME", "HOME"}).empty()) return {};
  const fs::path file = place({"HF_TOKEN_PATH"}, "token");
  std::error_code absent;
  return fs::exists(file, absent) ? std::string(trimmed(MappedFile(file).text())) : "";
}

std::chrono::seconds timeout_in(const char* variable) {
  constexpr uint64_t kDefault = 10, kLongest = 86'400;
  const std::string text = first_of({variable});
  uint64_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size())) {
    fail("{}: expected a whole number of seconds, found \"{}\"", variable, text);
  }
  return std::chrono::seconds(seconds == 0 ? kDefault : std::min(seconds, kLongest));
}

}  // namespace

fs::path cache_folder() { return place({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub"); }

const char* offline_variable() {
  if (is_true(first_of({"INGOT_OFFLINE"}))) return "INGOT_OFFLINE";
  const char* name =
      first_of({"HF_HUB_OFFLINE"}).empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE";
  return is_true(first_of({name})) ? name : nullptr;
}

std::string endpoint() {
  const std::string given = first_of({"HF_ENDPOINT"});
  return given.empty() ? "https://huggingface.co"
                       : given.substr(0, given.find_last_not_of('/') + 1);
}

std::string token() {
  if (is_true(first_of({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))) return {};
  std::string found(trimmed(first_of({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})));
  if (found.empty()) found = stored_token();
  if (std::ranges::any_of(found, [](unsigned char each) { return each <= ' ' || each > '~'; })) {
    fail("the token, in HF_TOKEN or its file, has a space or a character that no token has");
  }
  return found;
}

std::chrono::seconds metadata_timeout() { return timeout_in("HF_HUB_ETAG_TIMEOUT"); }
std::chrono::seconds download_timeout() { return timeout_in("HF_HUB_DOWNLOAD_TIMEOUT"); }

// libcurl's own default is a path on the machine that built it.
Certificates certificates() {
  std::error_code absent;
  Certificates given{first_of({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
                     first_of({"SSL_CERT_DIR"})};
  if (fs::is_directory(given.file, absent)) return {.folder = given.file};
  if (!given.file.empty() || !given.folder.empty()) return given;
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt",  // Debian, Arch, Alpine
                             "/etc/pki/tls/certs/ca-bundle.crt",    // Red Hat
                             "/etc/ssl/ca-bundle.pem",              // SUSE
                             "/etc/ssl/cert.pem"}) {
    if (fs::is_regular_file(bundle, absent)) return {.file = bundle};
  }
  return {.folder = "/etc/ssl/certs"};
}

}  // namespace ingot::hub
