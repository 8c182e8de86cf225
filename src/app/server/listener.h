#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>

#include "app/server/http.h"

namespace opscope::server {

// Both are called from many threads, and must not throw.
class Responder {
 public:
  Responder() = default;
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;
  virtual ~Responder() = default;

  // Before the body is read: a refusal, or how many bytes of body to take.
  virtual std::variant<HttpResponse, std::uint64_t> admit(const HttpRequest& head) = 0;
  virtual HttpResponse respond(HttpRequest request) = 0;
};

// An HTTP/1.1 server with a thread for each connection.
class Listener {
 public:
  // An empty `host` is every interface, and port 0 any free one. A busy port is passed over for
  // the next, up to `ports_to_try` in all. Throws if none can be had.
  Listener(const std::string& host, std::uint16_t port, int ports_to_try);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  std::uint16_t port() const;
  bool is_loopback() const;
  bool is_everywhere() const;

  [[noreturn]] void serve(Responder& responder);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opscope::server
