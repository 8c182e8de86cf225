#include "app/record/supervisor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>

namespace opscope {
namespace {

// Any other signal would end us, and leave the program without its parent.
constexpr std::array kHarmless{SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGURG};
constexpr timespec kPollInterval{.tv_nsec = 100'000'000};
// A scheduler that signals a job's processes one by one needs a moment to reach them all.
constexpr std::chrono::milliseconds kWitnessPatience{100};

class BlockedSignals {
 public:
  BlockedSignals() {
    ::sigfillset(&blocked_);
    for (const int signal : kHarmless) ::sigdelset(&blocked_, signal);
    ::pthread_sigmask(SIG_BLOCK, &blocked_, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() {
    constexpr timespec kAtOnce{};
    while (::sigtimedwait(&blocked_, nullptr, &kAtOnce) > 0) {
    }
    ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

  // Zero when none came in time that is meant for the program.
  int next() const {
    siginfo_t about{};
    const int signal = ::sigtimedwait(&blocked_, &about, &kPollInterval);
    // A closed pipe, or a limit on our own files or processor time.
    const bool is_ours =
        about.si_pid == ::getpid() || (signal == SIGXCPU && about.si_code == SI_KERNEL);
    return signal < 0 || signal == SIGCHLD || is_ours ? 0 : signal;
  }

 private:
  sigset_t blocked_{};
  sigset_t before_{};
};

// A signal does not say whether it was sent to one process or to its whole group, as Ctrl-C and
// `timeout` do. An idle `cat` in the group dies of the second kind, and so tells them apart.
class GroupWitness {
 public:
  GroupWitness() {
    if (::pipe2(pipe_.data(), O_CLOEXEC) == 0) replace();
  }
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness() {
    for (const int end : pipe_) ::close(end);
  }

  bool also_got(int signal) {
    if (!cat_) return false;
    // On a busy machine it may not have run yet, but the first fatal signal is the one reported.
    if (!cat_->wait_for(kWitnessPatience)) cat_->send(SIGKILL);
    const std::optional<ProcessEnd> end = cat_->wait_for(std::chrono::seconds(5));
    replace();
    return end && end->signal == signal;
  }

 private:
  void replace() {
    try {
      // It reads from our pipe, so it ends when we do, however that happens.
      cat_.emplace(Launch{.words = {"/bin/sh", "-c", "ulimit -c 0; exec cat"},
                          .input = fmt::format("/dev/fd/{}", pipe_[0]),
                          .output = "/dev/null",
                          .errors = "/dev/null",
                          .ignores_no_signal = true});
    } catch (const std::system_error&) {
      cat_.reset();
    }
  }

  std::array<int, 2> pipe_{-1, -1};
  std::optional<ChildProcess> cat_;
};

}  // namespace

Supervised supervise(const Launch& launch, const std::function<void(ChildProcess&)>& meanwhile) {
  const BlockedSignals signals;
  GroupWitness witness;
  ChildProcess program(launch);
  bool was_signalled = false;
  while (!program.wait_for()) {
    if (const int signal = signals.next(); signal != 0) {
      was_signalled = true;
      const bool reached_group = witness.also_got(signal);
      if (!reached_group || ::getpgid(program.id()) != ::getpgrp()) program.send(signal);
    }
    meanwhile(program);
  }
  return {*program.wait_for(), was_signalled};
}

void die_of(int signal) {
  // The program has left its own core file, if any.
  constexpr rlimit kNoCore{};
  ::setrlimit(RLIMIT_CORE, &kNoCore);
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
  constexpr int kShellSignalBase = 128;
  std::_Exit(kShellSignalBase + signal);
}

}  // namespace opscope
