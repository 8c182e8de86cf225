#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text/json_writer.h"

namespace opscope::server {

using Fields = std::map<std::string, std::string, std::less<>>;

enum class Status : std::uint16_t {
  kOk = 200,
  kCreated = 201,
  kSeeOther = 303,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kTooLarge = 413,
  kUnprocessable = 422,
  kHeadersTooLarge = 431,
  kInternalError = 500,
  kBadGateway = 502,
  kUnavailable = 503,
};

// Ends a request. Programs go by `id`; the message is for people. A plain Error is a 400.
class HttpError : public Error {
 public:
  HttpError(Status code, std::string_view name, const std::string& message)
      : Error(message), status(code), id(name) {}

  Status status;
  std::string_view id;
};

struct HttpRequest {
  std::string method;
  std::string path;  // Decoded, as is the query.
  Fields query;
  Fields headers;  // Names are in lower case.
  std::string body;

  // Splits "/path?a=b".
  void set_target(std::string_view target);

  // Both are empty when absent.
  std::string header(std::string_view name) const;
  std::string text(std::string_view name) const;
  // Both throw unless the parameter is there, and such a number.
  double number(std::string_view name, double least, double most) const;
  std::int64_t integer(std::string_view name, std::int64_t least, std::int64_t most) const;
  // The numbers that "0-3,7" stands for. Throws for one from `limit` up, or for more than `most`.
  std::vector<std::uint32_t> numbers(std::string_view name, size_t limit, size_t most) const;
};

struct HttpResponse {
  Status status = Status::kOk;
  std::string type = "application/json";
  std::string body;
  Fields headers;
};

std::string json_text(const std::function<void(JsonWriter&)>& write);
HttpResponse json_response(const std::function<void(JsonWriter&)>& write);
HttpResponse error_response(const HttpError& error);
// Any exception, as the client should hear of it.
HttpResponse failure_response(const std::exception& error);

}  // namespace opscope::server
