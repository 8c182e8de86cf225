#pragma once

#include <csignal>
#include <stop_token>
#include <thread>

namespace opscope {

// While it lives, Ctrl-C and SIGTERM ask for a stop in place of ending the process.
// Make it while the process has one thread.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  std::stop_token first() const { return first_.get_token(); }
  std::stop_token second() const { return second_.get_token(); }

 private:
  std::stop_source first_, second_;
  sigset_t watched_{}, before_{};
  std::jthread watcher_;
};

}  // namespace opscope
