#include "app/server/page.h"

#include <fmt/format.h>

#include <boost/beast/core/detail/base64.hpp>

#include "app/server/bundle.h"
#include "base/io/output.h"

namespace opscope::server {
namespace {

// Only our own script and style run, and the script cannot turn text into markup.
std::string policy(std::string_view reach) {
  return fmt::format(
      "default-src 'none'; script-src '{0}'; style-src '{1}'; img-src data:; connect-src '{2}'; "
      "form-action '{2}'; base-uri 'none'; require-trusted-types-for 'script'",
      bundle().script_hash, bundle().style_hash, reach);
}

std::string document(std::string_view reach, std::string_view body) {
  return fmt::format(
      R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>opscope</title>
<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath d='M0 1h16v4H0z' fill='%230072b2'/%3E%3Cpath d='M2 6h10v4H2z' fill='%2356b4e9'/%3E%3Cpath d='M4 11h5v4H4z' fill='%23e69f00'/%3E%3C/svg%3E">
<style>{}</style></head>
<body>{}</body></html>
)",
      policy(reach), bundle().style, body);
}

std::string application(std::string_view data) {
  // The script comes last, and takes this away.
  return fmt::format(
      R"(<p id="unready" class="notice waiting">This page has not loaded. Its file may be cut short, or JavaScript may be off.</p>{}<script>{}</script>)",
      data, bundle().script);
}

HttpResponse served(std::string_view body) {
  return {.type = "text/html; charset=utf-8",
          .body = document("self", body),
          .headers = {{"Content-Security-Policy", policy("self")}}};
}

std::string base64(std::string_view bytes) {
  namespace codec = boost::beast::detail::base64;
  std::string text(codec::encoded_size(bytes.size()), '\0');
  codec::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

}  // namespace

HttpResponse live_page() { return served(application("")); }

HttpResponse token_page(bool after_wrong_one) {
  return served(fmt::format(
      R"(<form class="notice gate"><h1>This opscope server needs its token</h1>
<p>It is in the address that <code>opscope serve</code> printed when it started.</p>{}
<p><label>Token <input name="token" size="36" autocomplete="off" required autofocus></label>
<button>Open</button></p></form>)",
      after_wrong_one ? R"(<p class="problem" role="alert">That is not the token.</p>)" : ""));
}

std::string standalone_page(std::string_view data) {
  // In Base64, no name from a profile can end the element.
  return document(
      "none", application(fmt::format(R"(<script type="application/gzip" id="data">{}</script>)",
                                      base64(gzip(data)))));
}

}  // namespace opscope::server
