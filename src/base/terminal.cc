#include "base/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/text.h"

namespace opscope {
namespace {

constexpr int kNarrowest = 40;
constexpr int kWidest = 10'000;

std::string_view environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Terminal describe_terminal(StandardStream stream) {
  const int descriptor = static_cast<int>(stream);
  Terminal terminal{.interactive = ::isatty(descriptor) != 0};
  terminal.colour =
      terminal.interactive && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  if (winsize size{}; ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    terminal.width = size.ws_col;
  }
  terminal.width = std::clamp(parse_number<int>(environment("COLUMNS")).value_or(terminal.width),
                              kNarrowest, kWidest);
  return terminal;
}

}  // namespace opscope
