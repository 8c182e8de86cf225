#include "app/record/interrupts.h"

#include <chrono>

namespace opscope {

Interrupts::Interrupts() {
  ::sigemptyset(&watched_);
  ::sigaddset(&watched_, SIGINT);
  ::sigaddset(&watched_, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &watched_, &before_);
  watcher_ = std::jthread([this](const std::stop_token& done) {
    constexpr timespec kInterval{.tv_nsec = 20'000'000};
    // `timeout` signals its child and then its group, which is one request and not two.
    constexpr std::chrono::milliseconds kEcho{200};
    std::chrono::steady_clock::time_point first_at;
    while (!done.stop_requested()) {
      if (::sigtimedwait(&watched_, nullptr, &kInterval) <= 0) continue;
      const auto now = std::chrono::steady_clock::now();
      if (first_.request_stop()) first_at = now;
      if (now - first_at > kEcho) second_.request_stop();
    }
  });
}

Interrupts::~Interrupts() {
  watcher_ = {};
  ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

}  // namespace opscope
