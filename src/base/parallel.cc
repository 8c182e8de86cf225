#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace opscope {
namespace {

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

std::atomic<int>& idle_threads() {
  static std::atomic<int> idle = usable_cores() - 1;
  return idle;
}

bool claim_thread() {
  for (int idle = idle_threads(); idle > 0;) {
    if (idle_threads().compare_exchange_weak(idle, idle - 1)) return true;
  }
  return false;
}

}  // namespace

void set_thread_limit(int threads) {
  idle_threads() = (threads > 0 ? threads : usable_cores()) - 1;
}

void run_workers(std::size_t width, const std::function<void()>& worker) {
  std::mutex mutex;
  std::exception_ptr failure;
  const auto guarded = [&] {
    try {
      worker();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < width && claim_thread()) {
      try {
        helpers.emplace_back([&] {
          guarded();
          ++idle_threads();
        });
      } catch (const std::system_error&) {
        // The system has no thread to spare: go on with those that started.
        ++idle_threads();
        break;
      }
    }
    guarded();
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body,
                  std::size_t width) {
  std::atomic<std::size_t> next = 0;
  run_workers(std::min(count, width), [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) body(i);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace opscope
