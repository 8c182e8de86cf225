#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "app/server/http.h"

namespace opscope::server {

class Site;

// It may take the request's body, and throw Error or HttpError.
using Answer = HttpResponse(Site& site, HttpRequest& request);

struct Route {
  std::string_view method;
  std::string_view path;  // A final "*" stands for one name.
  Answer* answer = nullptr;
  std::uint64_t most_body_bytes = 0;

  bool matches(std::string_view asked) const;
};

constexpr std::uint64_t kMostUploadBytes = std::uint64_t{1} << 30;

// Those under /api/v1/ are promised, and documented. Those under /internal/ are the page's own.
const std::vector<Route>& routes();

}  // namespace opscope::server
