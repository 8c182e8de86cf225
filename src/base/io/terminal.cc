#include "base/io/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/child_process.h"
#include "base/text/text.h"

namespace opscope {
namespace {

constexpr int kNarrowest = 40;
constexpr int kWidest = 10'000;

}  // namespace

Terminal describe_terminal(StandardStream stream) {
  const int descriptor = static_cast<int>(stream);
  Terminal terminal{.interactive = ::isatty(descriptor) != 0};
  terminal.colour =
      terminal.interactive && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  if (winsize size{}; ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    terminal.width = size.ws_col;
  }
  terminal.width = std::clamp(parse_number<int>(variable("COLUMNS")).value_or(terminal.width),
                              kNarrowest, kWidest);
  return terminal;
}

}  // namespace opscope
