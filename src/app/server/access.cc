#include "app/server/access.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/server/page.h"
#include "base/text/text.h"

namespace opscope::server {
namespace {

std::string_view without_port(std::string_view authority) {
  if (authority.starts_with('[')) return authority.substr(0, authority.find(']') + 1);
  std::string_view name = before_first(authority, ":");
  if (name.ends_with('.')) name.remove_suffix(1);
  return name;
}

// Rebinding needs a name: an address means the same to the browser and to us.
bool is_address(std::string_view host) {
  if (host.starts_with('[')) return true;
  const std::vector<std::string_view> parts = split(host, ".");
  return parts.size() == 4 && std::ranges::all_of(parts, [](std::string_view part) {
           return parse_number<std::uint8_t>(part).has_value();
         });
}

bool is_among(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// Takes as long wherever the first difference is.
bool is_same_secret(std::string_view given, std::string_view secret) {
  if (given.size() != secret.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= given[i] ^ secret[i];
  return difference == 0;
}

HttpResponse forbidden(std::string_view id, const std::string& message) {
  return error_response({Status::kForbidden, id, message});
}

std::optional<HttpResponse> check_place(const Access& access, const HttpRequest& request,
                                        bool is_for_page) {
  const std::string authority = to_lower(request.header("host"));
  const std::string_view host = without_port(authority);
  if (!is_address(host) && after_last(host, ".") != "localhost" &&
      !is_among(access.own_names, host) && !is_among(access.proxy_names, host)) {
    return forbidden(
        "bad-host", fmt::format("opscope does not know \"{0}\" as a name of this machine. If it is "
                                "one, or a proxy's, start it with --allow-host {0}",
                                host));
  }
  const std::string origin = to_lower(request.header("origin"));
  const std::string_view from = after_last(origin, "://");
  // A page that merely embeds an address sends no Origin, but the browser says whose it is.
  const bool is_foreign =
      origin.empty() ? !is_for_page && request.header("sec-fetch-mode") != "navigate" &&
                           equals_any(request.header("sec-fetch-site"), {"cross-site", "same-site"})
                     : from != authority && !is_among(access.proxy_names, without_port(from));
  if (!is_foreign) return std::nullopt;
  return forbidden("bad-origin",
                   "opscope answers only its own page. If this comes through a proxy, start it "
                   "with --allow-host and the proxy's name.");
}

bool carries_token(const Access& access, const HttpRequest& request) {
  const std::string cookies = request.header("cookie");
  return is_same_secret(request.header("authorization"), "Bearer " + access.token) ||
         std::ranges::any_of(split(cookies, ";"), [&](std::string_view cookie) {
           return is_same_secret(trim(cookie), access.cookie + "=" + access.token);
         });
}

}  // namespace

std::optional<HttpResponse> Access::check(const HttpRequest& request, bool is_for_page) const {
  if (auto refusal = check_place(*this, request, is_for_page)) return refusal;
  if (token.empty()) return std::nullopt;
  const std::string typed = request.text("token");
  if (is_same_secret(trim(typed), token)) {
    if (!is_for_page) return std::nullopt;
    // The token leaves the address, which people then share.
    return HttpResponse{
        .status = Status::kSeeOther,
        .headers = {
            {"Location", "./"},
            {"Set-Cookie", fmt::format("{}={}; Path=/; HttpOnly; SameSite=Lax", cookie, token)}}};
  }
  if (carries_token(*this, request)) return std::nullopt;
  HttpResponse refusal =
      is_for_page ? token_page(!typed.empty())
                  : error_response({Status::kUnauthorized, "token-needed",
                                    "This server needs the token that it printed when it started. "
                                    "Reload the page, or send `Authorization: Bearer TOKEN`."});
  refusal.status = Status::kUnauthorized;
  refusal.headers["WWW-Authenticate"] = "Bearer";
  return refusal;
}

}  // namespace opscope::server
