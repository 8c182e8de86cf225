#include "app/server/http.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text/text.h"

namespace opscope::server {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto is_hex = [&](size_t i) {
      return i < text.size() && std::isxdigit(static_cast<unsigned char>(text[i])) != 0;
    };
    if (text[at] == '%' && is_hex(at + 1) && is_hex(at + 2)) {
      plain += static_cast<char>(std::stoi(std::string(text.substr(at + 1, 2)), nullptr, 16));
      at += 2;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

std::string value_in(const Fields& fields, std::string_view name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

template <class Number>
Number bounded(std::string_view name, const std::string& text, Number least, Number most) {
  const std::optional<Number> value = parse_number<Number>(text);
  const bool is_within = value && *value >= least && *value <= most;
  if (!is_within)
    throw Error("{} takes a number from {} to {}, not \"{}\".", name, least, most, text);
  return *value;
}

}  // namespace

void HttpRequest::set_target(std::string_view target) {
  const std::string_view before = before_first(target, "?");
  path = percent_decoded(before);
  target.remove_prefix(std::min(before.size() + 1, target.size()));
  const std::string spaced = replace_all(target, "+", " ");
  for (const std::string_view pair : split(spaced, "&")) {
    const std::string_view name = before_first(pair, "=");
    if (name.empty()) continue;
    query[percent_decoded(name)] =
        percent_decoded(pair.substr(std::min(name.size() + 1, pair.size())));
  }
}

std::string HttpRequest::header(std::string_view name) const { return value_in(headers, name); }

std::string HttpRequest::text(std::string_view name) const { return value_in(query, name); }

double HttpRequest::number(std::string_view name, double least, double most) const {
  return bounded(name, text(name), least, most);
}

std::int64_t HttpRequest::integer(std::string_view name, std::int64_t least,
                                  std::int64_t most) const {
  return bounded(name, text(name), least, most);
}

std::vector<std::uint32_t> HttpRequest::numbers(std::string_view name, size_t limit,
                                                size_t most) const {
  std::vector<std::uint32_t> all;
  const std::string list = text(name);
  if (list.empty()) return all;
  for (const std::string_view item : split(list, ",")) {
    const auto first = parse_number<std::uint32_t>(before_first(item, "-"));
    const auto last = parse_number<std::uint32_t>(after_last(item, "-"));
    if (!first || !last || *last < *first || *last >= limit ||
        *last - *first + all.size() >= most) {
      throw Error("{} takes up to {} numbers below {}, such as 0-3,7.", name, most, limit);
    }
    for (std::uint32_t number = *first; number <= *last; ++number) all.push_back(number);
  }
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

std::string json_text(const std::function<void(JsonWriter&)>& write) {
  StringOutput output;
  JsonWriter json(output);
  write(json);
  json.flush();
  return output.text();
}

HttpResponse json_response(const std::function<void(JsonWriter&)>& write) {
  return {.body = json_text(write)};
}

HttpResponse error_response(const HttpError& error) {
  return {.status = error.status, .body = json_text([&](JsonWriter& json) {
                                    json.begin_object().key("schema").integer(1);
                                    json.key("error").begin_object().key("id").string(error.id);
                                    json.key("message").string(error.what());
                                    json.end_object().end_object();
                                  })};
}

HttpResponse failure_response(const std::exception& error) {
  if (const auto* known = dynamic_cast<const HttpError*>(&error)) return error_response(*known);
  if (dynamic_cast<const Error*>(&error) != nullptr) {
    return error_response({Status::kBadRequest, "bad-request", error.what()});
  }
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return error_response({Status::kUnavailable, "out-of-memory",
                           "The server ran out of memory.\nStart it with a smaller --cache-mb."});
  }
  return error_response({Status::kInternalError, "internal",
                         fmt::format("Internal error: {}\nPlease report it.", error.what())});
}

}  // namespace opscope::server
