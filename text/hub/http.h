// HTTP requests that show the token to the hub alone.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtime/error.h"

namespace ingot::hub {

// The hub, the network or the cache failed, which says nothing against the model.
class Unavailable : public Error {
 public:
  enum class Kind : uint8_t {
    lasting,
    passing,  // another try may succeed
  };
  Unavailable(const std::string& message, Kind given) : Error(message), kind(given) {}
  Kind kind;
};

struct HttpReply {
  long status = 0;
  std::map<std::string, std::string> headers;  // names are in lower case

  std::string header(const std::string& name) const;  // empty if there is none
};

struct HttpRequest {
  std::string path;  // after the endpoint
  // The request fails if so long passes without another KiB.
  std::chrono::seconds timeout;
  uint64_t from = 0;  // the first byte wanted
  // Takes the parts of a successful reply's body. Without it, only the headers are asked for.
  std::function<void(const HttpReply&, std::string_view)> receive;
  std::function<void()> tick;                       // runs at least once a second
  std::function<bool(const HttpReply&)> is_enough;  // says that a redirect need not be followed
};

// Keeps its connections between requests. What a request's functions throw comes out of `send`.
class HttpClient {
 public:
  HttpClient();
  ~HttpClient();

  const std::string& origin() const { return origin_; }  // safe to show: it holds no password
  bool has_token() const { return !token_.empty(); }
  // Follows redirects, and gives the last reply whatever its status.
  HttpReply send(const HttpRequest& request);

 private:
  HttpReply send_once(const HttpRequest& request, const std::string& url, const std::string& origin,
                      bool with_token);

  std::string endpoint_, origin_, token_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace ingot::hub
