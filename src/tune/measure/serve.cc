#include "tune/measure/serve.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>

#include "tune/measure/trials.h"

namespace opscope::tune {
namespace {

// Standard output, kept for the answer. What a library prints goes to standard error.
class Reply {
 public:
  Reply() : file_(::dup(STDOUT_FILENO)) { ::dup2(STDERR_FILENO, STDOUT_FILENO); }

  void send(std::string_view text) const {
    while (!text.empty()) {
      const ssize_t sent = ::write(file_, text.data(), text.size());
      if (sent <= 0) throw std::runtime_error("cannot write its answer; is the disk full?");
      text.remove_prefix(static_cast<size_t>(sent));
    }
  }

  void announce(const Trial* trial) const {
    send(trial == nullptr
             ? line_of({"running"})
             : line_of({"running", std::string(name_of(trial->layout)), trial->algorithm}));
  }

 private:
  int file_;
};

BackendRequest read_request() {
  std::string text;
  if (::isatty(STDIN_FILENO) == 0) {
    for (int byte = std::getchar(); byte != EOF; byte = std::getchar())
      text += static_cast<char>(byte);
  }
  if (std::optional<BackendRequest> request = BackendRequest::from_text(text)) return *request;
  throw std::runtime_error("this program serves `opscope tune` of its own version, and no other");
}

// A library loads code and starts threads on its first convolution, which is no cost of that shape.
void wake_library(Backend& backend, const Convolution& first) {
  const Axis axis{.size = 8, .kernel = 3};
  const Convolution small{first.pass, first.precision, 2, 8, 8, 1, {axis, axis}};
  try {
    const std::unique_ptr<Workbench> workbench = backend.workbench(small);
    const Candidates candidates = workbench->candidates(Layout::kNhwc);
    if (candidates.empty()) return;
    candidates.front()->set_up();
    candidates.front()->load();
    candidates.front()->run_us(1);
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): a real shape reports it if it lasts.
  }
}

void answer_request(OpenBackend open, BackendRequest request, const Reply& reply) {
  const std::unique_ptr<Backend> backend = open(request);
  const auto [device, library, path] = backend->identity();
  reply.send(line_of({"ready", device, library, path}));
  if (!request.convolutions.empty()) wake_library(*backend, request.convolutions.front());
  const Announce announce = [&](const Trial* trial) { reply.announce(trial); };
  for (const Convolution& convolution : request.convolutions) {
    try {
      reply.send(run_trials(*backend, convolution, request.settings, request.casualties, announce)
                     .to_text());
    } catch (const Refusal& refusal) {
      reply.send(line_of({"failed", refusal.what()}));
    } catch (const std::bad_alloc&) {
      reply.send(line_of({"failed", "the machine ran out of memory"}));
    }
    request.casualties.clear();
  }
}

}  // namespace

int serve_request(OpenBackend open) noexcept {
  // A killed opscope must not leave this holding the device.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    const Reply reply;
    try {
      answer_request(open, read_request(), reply);
    } catch (const Unavailable& unavailable) {
      constexpr std::array kWords{"no-device", "no-library", "unusable"};
      reply.send(line_of({kWords[ordinal(unavailable.cause)], unavailable.what()}));
    }
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 2;
  }
}

}  // namespace opscope::tune
