#pragma once

#include <exception>
#include <mutex>

namespace opscope {

// A lock for state that the threads of one loop change. A change that throws may be half made, and
// the other threads run on for a while, so each of them gets that exception in place of its turn.
class OneAtATime {
 public:
  template <class Change>
  auto run(const Change& change) {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    try {
      return change();
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace opscope
