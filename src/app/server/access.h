#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/server/http.h"

namespace opscope::server {

// Who may ask. Host is checked against DNS rebinding, and Origin against other sites' pages.
struct Access {
  std::vector<std::string> own_names;    // In lower case. Addresses and localhost always pass.
  std::vector<std::string> proxy_names;  // Their pages pass as our own, too.
  std::string token;                     // Empty when none is asked for.
  std::string cookie = "opscope-token";  // Ports share their cookies, so each names its own.

  // Nothing if the request may go on. Else a refusal, or the redirect that stores the token.
  std::optional<HttpResponse> check(const HttpRequest& request, bool is_for_page) const;
};

}  // namespace opscope::server
