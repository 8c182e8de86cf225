// The only file that includes Beast, which is slow to compile.

#define BOOST_ASIO_NO_DEPRECATED

#include "app/server/listener.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <semaphore>
#include <thread>

#include "base/io/output.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

// Each takes four descriptors, and the usual limit is 1,024. Past this, an idle one gives way.
constexpr std::ptrdiff_t kMostConnections = 200;
constexpr std::uint32_t kMostHeaderBytes = 64 << 10;
// For a whole head, and for any progress after it.
constexpr auto kHeadPatience = 20s;
constexpr auto kPatience = 60s;
constexpr auto kLastWords = 2s;
constexpr auto kPauseWhenExhausted = 100ms;
// A new connection has this long to send its request before it counts as idle.
constexpr auto kShortestIdle = 200ms;
constexpr size_t kSmallestCompressed = 16 << 10;

using Parser = http::request_parser<http::string_body>;

HttpRequest head_of(const Parser::value_type& message) {
  HttpRequest request{.method = std::string(message.method_string())};
  request.set_target(std::string(message.target()));
  for (const auto& field : message) {
    std::string& value = request.headers[to_lower(std::string(field.name_string()))];
    value += (value.empty() ? "" : "; ") + std::string(field.value());
  }
  return request;
}

HttpResponse too_large(std::uint64_t limit) {
  return error_response(
      {Status::kTooLarge, "too-large",
       fmt::format("This request's body may hold at most {}.", format_bytes(limit))});
}

// Runs each operation to its end on a context of its own: plain code, yet with time-outs.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kBusy = Clock::time_point::max();

  tcp::socket& socket() { return socket_; }

  // Since when it has waited for a request's head. Any thread may call these two.
  Clock::time_point idle_since() const { return idle_since_; }
  void close_if_idle() {
    asio::post(context_, [this] {
      error_code ignored;
      if (idle_since() != kBusy) socket_.close(ignored);
    });
  }

  void serve(Responder& responder) {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    while (serve_one(responder)) {
    }
    // Closing on unread input would reset the connection, and lose the answer.
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    for (const auto deadline = Clock::now() + kLastWords; receive(deadline);) input_.clear();
  }

 private:
  // Returns the bytes moved, or none on failure.
  template <class Start>
  size_t complete(Clock::time_point deadline, Start start) {
    size_t moved = 0;
    start([&moved](const error_code& error, size_t bytes) { moved = error ? 0 : bytes; });
    context_.restart();
    context_.run_until(deadline);
    if (context_.stopped()) return moved;
    error_code ignored;
    socket_.close(ignored);
    context_.run();
    return 0;
  }

  bool receive(Clock::time_point deadline) {
    const size_t size =
        complete(deadline, [&](auto done) { socket_.async_read_some(asio::buffer(chunk_), done); });
    input_.append(chunk_.data(), size);
    return size > 0;
  }

  bool send(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t size = complete(Clock::now() + kPatience, [&](auto done) {
        socket_.async_write_some(asio::buffer(bytes.data(), bytes.size()), done);
      });
      if (size == 0) return false;
      bytes.remove_prefix(size);
    }
    return true;
  }

  // Feeds the parser until it has the head, or the whole message.
  error_code parse(Parser& parser, bool whole) {
    const auto head_deadline = Clock::now() + kHeadPatience;
    for (bool starved = input_.empty(); !(whole ? parser.is_done() : parser.is_header_done());) {
      if (starved && !receive(whole ? Clock::now() + kPatience : head_deadline)) {
        return http::error::end_of_stream;
      }
      error_code error;
      input_.erase(0, parser.put(asio::buffer(input_), error));
      if (error && error != http::error::need_more) return error;
      // The parser's own limit leaves out a chunk's head and trailers.
      if (error && input_.size() > kMostHeaderBytes) return http::error::header_limit;
      starved = error || input_.empty();
    }
    return {};
  }

  bool reply(HttpResponse response, const HttpRequest& request, bool keep_alive) {
    if (response.body.size() >= kSmallestCompressed &&
        contains(request.header("accept-encoding"), "gzip")) {
      response.body = gzip(response.body);
      response.headers["Content-Encoding"] = "gzip";
    }
    response.headers.insert({{"Content-Type", response.type},
                             {"Content-Length", std::to_string(response.body.size())},
                             {"Connection", keep_alive ? "keep-alive" : "close"},
                             {"Cache-Control", "no-store"},
                             {"Content-Security-Policy", "default-src 'none'"},
                             {"Referrer-Policy", "same-origin"},
                             {"X-Content-Type-Options", "nosniff"}});
    const auto code = static_cast<unsigned>(response.status);
    std::string text = fmt::format("HTTP/1.1 {} {}\r\n", code,
                                   std::string(http::obsolete_reason(http::int_to_status(code))));
    for (const auto& [name, value] : response.headers) {
      text += fmt::format("{}: {}\r\n", name, value);
    }
    text += "\r\n";
    return send(text) && (request.method == "HEAD" || send(response.body)) && keep_alive;
  }

  bool refuse(const error_code& error) {
    if (error == http::error::end_of_stream) return false;
    const HttpError fault =
        error == http::error::header_limit
            ? HttpError(Status::kHeadersTooLarge, "too-large",
                        "A request's address and headers may take at most 64 KiB.")
            : HttpError(Status::kBadRequest, "bad-request", "This is not HTTP: " + error.message());
    return reply(error_response(fault), {}, false);
  }

  bool serve_one(Responder& responder) {
    Parser parser;
    parser.header_limit(kMostHeaderBytes);
    parser.body_limit(UINT64_MAX);
    idle_since_ = Clock::now();
    const error_code head_error = parse(parser, false);
    idle_since_ = kBusy;
    if (head_error) return refuse(head_error);
    const HttpRequest head = head_of(parser.get());
    const bool keep_alive = parser.keep_alive();

    std::variant<HttpResponse, std::uint64_t> verdict = responder.admit(head);
    if (auto* refusal = std::get_if<HttpResponse>(&verdict)) {
      return reply(std::move(*refusal), head, keep_alive && parser.is_done());
    }
    const std::uint64_t limit = std::get<std::uint64_t>(verdict);
    if (parser.content_length().value_or(0) > limit) return reply(too_large(limit), head, false);
    parser.body_limit(limit);
    if (to_lower(head.header("expect")) == "100-continue") send("HTTP/1.1 100 Continue\r\n\r\n");
    const error_code error = parse(parser, true);
    if (error == http::error::body_limit) return reply(too_large(limit), head, false);
    if (error) return refuse(error);

    HttpRequest request = head;
    request.body = std::move(parser.get().body());
    return reply(responder.respond(std::move(request)), head, keep_alive);
  }

  asio::io_context context_{1};
  tcp::socket socket_{context_};
  std::array<char, 1 << 16> chunk_{};
  std::string input_;
  std::atomic<Clock::time_point> idle_since_{kBusy};
};

void close_longest_idle(const std::vector<std::weak_ptr<Connection>>& connections) {
  std::shared_ptr<Connection> longest;
  auto since = Connection::Clock::now() - kShortestIdle;
  for (const auto& each : connections) {
    const std::shared_ptr<Connection> connection = each.lock();
    if (!connection || connection->idle_since() >= since) continue;
    since = std::min(since, connection->idle_since());
    longest = connection;
  }
  if (longest) longest->close_if_idle();
}

asio::ip::address address_of(const std::string& host, asio::io_context& context) {
  if (host == "localhost") return asio::ip::address_v4::loopback();
  error_code error;
  if (host.empty()) {
    tcp::acceptor(context).open(tcp::v6(), error);
    return error ? asio::ip::address(asio::ip::address_v4::any()) : asio::ip::address_v6::any();
  }
  if (auto address = asio::ip::make_address(host, error); !error) return address;
  const auto found = tcp::resolver(context).resolve(host, "", error);
  if (error || found.empty()) {
    throw Error("cannot find the address of \"{}\".\nGive --host one of this machine's.", host);
  }
  return found.begin()->endpoint().address();
}

error_code listen_on(tcp::acceptor& acceptor, const tcp::endpoint& place) {
  error_code error;
  acceptor.close(error);
  acceptor.open(place.protocol(), error);
  if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error && place.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false), error);
  if (!error) acceptor.bind(place, error);
  if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
  return error;
}

}  // namespace

struct Listener::State {
  asio::io_context context;
  tcp::acceptor acceptor{context};
  std::counting_semaphore<kMostConnections> room{kMostConnections};
};

Listener::Listener(const std::string& host, std::uint16_t port, int ports_to_try)
    : state_(std::make_unique<State>()) {
  const asio::ip::address address = address_of(host, state_->context);
  error_code error = listen_on(state_->acceptor, {address, port});
  for (int i = 1; i < ports_to_try && error == asio::error::address_in_use; ++i) {
    error = listen_on(state_->acceptor, {address, static_cast<std::uint16_t>(port + i)});
  }
  if (!error) return;
  throw Error(
      "cannot listen on {}, port {}: {}.\nPick another with --port or --host; --port 0 takes "
      "any that is free.",
      address.to_string(), port, to_lower(error.message()));
}

Listener::~Listener() = default;

std::uint16_t Listener::port() const { return state_->acceptor.local_endpoint().port(); }

bool Listener::is_loopback() const {
  return state_->acceptor.local_endpoint().address().is_loopback();
}

bool Listener::is_everywhere() const {
  return state_->acceptor.local_endpoint().address().is_unspecified();
}

void Listener::serve(Responder& responder) {
  std::vector<std::weak_ptr<Connection>> connections;
  while (true) {
    std::erase_if(connections, [](const auto& each) { return each.expired(); });
    for (auto pause = 0ms; !state_->room.try_acquire_for(pause); pause = kPauseWhenExhausted)
      close_longest_idle(connections);
    try {
      const auto connection = std::make_shared<Connection>();
      connections.push_back(connection);
      state_->acceptor.accept(connection->socket());
      std::thread([this, &responder, connection] {
        try {
          connection->serve(responder);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it ends one connection.
        }
        state_->room.release();
      }).detach();
    } catch (const std::exception&) {
      // Out of descriptors or threads: others' ending will free some.
      state_->room.release();
      std::this_thread::sleep_for(kPauseWhenExhausted);
    }
  }
}

}  // namespace opscope::server
