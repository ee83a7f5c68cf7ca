// Follows redirects itself, so that where the token goes does not depend on libcurl's version.
#include "text/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/cancellation.h"
#include "text/hub/curl_library.h"
#include "text/hub/environment.h"
#include "text/hub/names.h"

namespace ingot::hub {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Unavailable::Kind;

constexpr int kMostRedirects = 10;
constexpr size_t kLeastProgress = 1024;
constexpr size_t kLongestUnwantedBody = 64 << 10;

struct Curl {
  Curl() {
    if (INGOT_CURL_FUNCTION(curl_global_init)(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
      fail("libcurl could not start");
    }
  }

  decltype(&curl_easy_init) init = INGOT_CURL_FUNCTION(curl_easy_init);
  decltype(&curl_easy_cleanup) cleanup = INGOT_CURL_FUNCTION(curl_easy_cleanup);
  decltype(&curl_easy_setopt) setopt = INGOT_CURL_FUNCTION(curl_easy_setopt);
  decltype(&curl_easy_perform) perform = INGOT_CURL_FUNCTION(curl_easy_perform);
  decltype(&curl_easy_getinfo) getinfo = INGOT_CURL_FUNCTION(curl_easy_getinfo);
  decltype(&curl_easy_strerror) describe = INGOT_CURL_FUNCTION(curl_easy_strerror);
  decltype(&curl_url) url = INGOT_CURL_FUNCTION(curl_url);
  decltype(&curl_url_cleanup) url_cleanup = INGOT_CURL_FUNCTION(curl_url_cleanup);
  decltype(&curl_url_set) url_set = INGOT_CURL_FUNCTION(curl_url_set);
  decltype(&curl_url_get) url_get = INGOT_CURL_FUNCTION(curl_url_get);
  decltype(&curl_free) free = INGOT_CURL_FUNCTION(curl_free);
};

const Curl& curl() {
  static const Curl functions;
  return functions;
}

template <class Value>
void set(CURL* handle, CURLoption option, Value value) {
  if (const CURLcode code = curl().setopt(handle, option, value); code != CURLE_OK) {
    fail("libcurl refused option {}: {}", static_cast<int>(option), curl().describe(code));
  }
}

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

// Scheme, host and port, by libcurl's own parser. Empty unless the address is HTTP's or HTTPS's.
std::string origin_of(const std::string& address) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl().url(), curl().url_cleanup);
  if (!url) throw std::bad_alloc();
  if (curl().url_set(url.get(), CURLUPART_URL, address.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl().url_get(url.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl().free);
    return lowercase(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME), port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") return {};
  return scheme + "://" + part(CURLUPART_HOST) + (port.empty() ? "" : ":" + port);
}

// One request and its reply. No exception may pass through libcurl, so it waits here.
struct Transfer {
  template <class Work>
  bool attempt(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  }

  void add_header(std::string_view line) {
    curl().getinfo(handle, CURLINFO_RESPONSE_CODE, &reply.status);
    if (line.starts_with("HTTP/")) reply.headers.clear();
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      reply.headers[lowercase(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    }
  }

  void add_body(std::string_view bytes) {
    if (reply.status / 100 == 2) request.receive(reply, bytes);
    received += bytes.size();
    if (received - received_before_stall < kLeastProgress) return;
    received_before_stall = received;
    stall = {};
  }

  // Ticks come each second. A longer gap is this process's own, as when it was suspended.
  bool has_stalled() {
    const Clock::time_point now = Clock::now();
    stall +=
        std::min<Clock::duration>(now - std::exchange(last_tick, now), std::chrono::seconds(1));
    return stall > request.timeout;
  }

  bool has_had_enough() const { return reply.status / 100 != 2 && received > kLongestUnwantedBody; }

  template <void (Transfer::*Add)(std::string_view)>
  static size_t on_bytes(char* data, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    const bool goes_on = self.attempt([&] { (self.*Add)({data, size}); });
    return goes_on && !self.has_had_enough() ? size : 0;
  }

  static int on_tick(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Transfer*>(context);
    if (self.has_stalled()) return 1;
    const bool goes_on = self.attempt([&] {
      throw_if_cancelled();
      if (self.request.tick) self.request.tick();
    });
    return goes_on ? 0 : 1;
  }

  const HttpRequest& request;
  CURL* handle;
  Clock::time_point last_tick = Clock::now();
  Clock::duration stall{};
  size_t received = 0, received_before_stall = 0;
  HttpReply reply;
  std::exception_ptr thrown;
};

// It names the origin alone: the rest of an address may hold a signature.
Unavailable failure(CURLcode code, const std::string& origin, const Transfer& transfer) {
  const auto with = [&](std::string_view cause, Kind kind) {
    return Unavailable(std::format("cannot reach {}: {}", origin, cause), kind);
  };
  switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_OPERATION_TIMEDOUT:
      return with(std::format("it stalled for {} s", transfer.request.timeout.count()),
                  transfer.received > 0 ? Kind::passing : Kind::lasting);
    case CURLE_PEER_FAILED_VERIFICATION:
      return with("its certificate is not trusted; SSL_CERT_FILE names the authorities to trust",
                  Kind::lasting);
    case CURLE_SSL_CACERT_BADFILE:
      return with(std::format("no certificate can be read from {}", certificates().file),
                  Kind::lasting);
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      return with(curl().describe(code), Kind::passing);
    default:
      return with(curl().describe(code), Kind::lasting);
  }
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpClient::HttpClient()
    : endpoint_(endpoint()),
      origin_(origin_of(endpoint_)),
      token_(token()),
      handle_(curl().init(), curl().cleanup) {
  if (origin_.empty())
    fail("HF_ENDPOINT: expected an address that starts with https:// or http://");
  CURL* handle = handle_.get();
  if (handle == nullptr) throw std::bad_alloc();
  set(handle, CURLOPT_USERAGENT, "ingot/" INGOT_VERSION);
  set(handle, CURLOPT_NOSIGNAL, 1L);
  set(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(handle, CURLOPT_BUFFERSIZE, 256L << 10);
  set(handle, CURLOPT_HEADERFUNCTION, &Transfer::on_bytes<&Transfer::add_header>);
  set(handle, CURLOPT_WRITEFUNCTION, &Transfer::on_bytes<&Transfer::add_body>);
  set(handle, CURLOPT_XFERINFOFUNCTION, &Transfer::on_tick);
  const Certificates trusted = certificates();
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) {
    set(handle, option, or_null(trusted.file));
  }
  for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) {
    set(handle, option, or_null(trusted.folder));
  }
}

HttpClient::~HttpClient() = default;

HttpReply HttpClient::send(const HttpRequest& request) {
  std::string url = endpoint_ + request.path, origin = origin_;
  // Once a request has left the hub, another site chooses where it goes, even if that is back.
  bool has_left = false;
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    HttpReply reply = send_once(request, url, origin, has_token() && !has_left);
    const char* next = nullptr;
    curl().getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &next);
    if (reply.status / 100 != 3 || next == nullptr) return reply;
    if (request.is_enough && request.is_enough(reply)) return reply;
    url = next;
    const std::string target = origin_of(url);
    if (target.empty() || (origin.starts_with("https:") && !target.starts_with("https:"))) {
      throw Unavailable(origin + " redirects to an address that is not HTTPS", Kind::lasting);
    }
    origin = target;
    has_left |= origin != origin_;
  }
  throw Unavailable(std::format("{} redirects over {} times", origin_, kMostRedirects),
                    Kind::lasting);
}

HttpReply HttpClient::send_once(const HttpRequest& request, const std::string& url,
                                const std::string& origin, bool with_token) {
  CURL* handle = handle_.get();
  Transfer transfer{request, handle};
  // Sizes and offsets must be those of the file itself.
  std::string encoding = "Accept-Encoding: identity", bearer = "Authorization: Bearer " + token_;
  curl_slist authorization{bearer.data(), nullptr};
  curl_slist headers{encoding.data(), with_token ? &authorization : nullptr};
  set(handle, CURLOPT_URL, url.c_str());
  set(handle, CURLOPT_HTTPHEADER, &headers);
  set(handle, request.receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  set(handle, CURLOPT_RANGE, or_null(request.from > 0 ? std::format("{}-", request.from) : ""));
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    set(handle, option, &transfer);
  }
  set(handle, CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = curl().perform(handle);
  // Closing a connection later must not call back into this transfer.
  set(handle, CURLOPT_NOPROGRESS, 1L);
  set(handle, CURLOPT_HTTPHEADER, nullptr);
  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (code != CURLE_OK && !transfer.has_had_enough()) throw failure(code, origin, transfer);
  return std::move(transfer.reply);
}

}  // namespace ingot::hub
