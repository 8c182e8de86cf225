#pragma once

#include <string>
#include <string_view>

#include "app/server/http.h"

namespace opscope::server {

// The page that asks this server for its data.
HttpResponse live_page();

// Asks for the token.
HttpResponse token_page(bool after_wrong_one);

// The same page with its data, a JSON object, inside. It may reach nothing at all.
std::string standalone_page(std::string_view data);

}  // namespace opscope::server
