#pragma once

#include <string_view>

namespace opscope::server {

// The page, as web/build.mjs made it. A hash is what a content security policy names it by.
struct Bundle {
  std::string_view script;
  std::string_view script_hash;
  std::string_view style;
  std::string_view style_hash;
};

const Bundle& bundle();

}  // namespace opscope::server
