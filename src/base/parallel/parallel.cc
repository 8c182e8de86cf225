#include "base/parallel/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <utility>

namespace opscope {
namespace {

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

// One call of run_workers, on its caller's stack.
struct Loop {
  const std::function<void()>& worker;
  std::size_t helpers_wanted;
  int helpers = 0;
  std::exception_ptr failure;
  Loop* older = nullptr;
};

// Gives each core that falls idle to a loop that can use it. A helper starts on an empty stack, so
// it holds nothing that the loop's work could wait for.
class Scheduler {
 public:
  void set_limit(int threads) {
    const std::lock_guard lock(mutex_);
    idle_ += threads - std::exchange(limit_, threads);
  }

  void run(Loop& loop) {
    std::unique_lock lock(mutex_);
    loop.older = std::exchange(newest_, &loop);
    start_helpers();
    work(loop, lock);
    Loop** link = &newest_;
    while (*link != &loop) link = &(*link)->older;
    *link = loop.older;
    if (loop.helpers == 0) return;
    ++idle_;
    start_helpers();
    helper_left_.wait(lock, [&] { return loop.helpers == 0; });
    // The last helper left its core to this thread.
  }

  void add_idle(int cores) {
    const std::lock_guard lock(mutex_);
    idle_ += cores;
    start_helpers();
  }

 private:
  // The newest, which finishes what is begun before more is held in memory.
  Loop* loop_wanting_helpers() const {
    Loop* loop = newest_;
    while (loop != nullptr && loop->helpers_wanted == 0) loop = loop->older;
    return loop;
  }

  void start_helpers() {
    for (Loop* loop = nullptr; idle_ > 0 && (loop = loop_wanting_helpers()) != nullptr;) {
      try {
        std::thread([this, loop] { help(loop); }).detach();
      } catch (const std::exception&) {
        return;  // The system has no thread to spare: go on with those that started.
      }
      --idle_;
      --loop->helpers_wanted;
      ++loop->helpers;
    }
  }

  void help(Loop* loop) {
    std::unique_lock lock(mutex_);
    while (true) {
      work(*loop, lock);
      if (--loop->helpers == 0 && is_awaited(*loop)) {
        helper_left_.notify_all();
        return;
      }
      loop = idle_ >= 0 ? loop_wanting_helpers() : nullptr;
      if (loop == nullptr) break;
      --loop->helpers_wanted;
      ++loop->helpers;
    }
    ++idle_;
  }

  bool is_awaited(const Loop& loop) const {
    const Loop* listed = newest_;
    while (listed != nullptr && listed != &loop) listed = listed->older;
    return listed == nullptr;
  }

  static void work(Loop& loop, std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    std::exception_ptr failure;
    try {
      loop.worker();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    // A worker returns only when no work is left to begin.
    loop.helpers_wanted = 0;
    if (!loop.failure) loop.failure = std::move(failure);
  }

  std::mutex mutex_;
  std::condition_variable helper_left_;
  int limit_ = usable_cores();
  int idle_ = limit_ - 1;  // Below zero for a while when a thread that had lent its core goes on.
  Loop* newest_ = nullptr;
};

Scheduler& scheduler() {
  // Never destroyed: a helper may still be on its way out when the process ends.
  static auto* const kScheduler = new Scheduler;
  return *kScheduler;
}

}  // namespace

void set_thread_limit(int threads) {
  scheduler().set_limit(threads > 0 ? threads : usable_cores());
}

std::unique_lock<std::mutex> lock_lending_core(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (lock) return lock;
  scheduler().add_idle(1);
  lock.lock();
  scheduler().add_idle(-1);
  return lock;
}

void run_workers(std::size_t width, const std::function<void()>& worker) {
  if (width <= 1) {
    worker();
    return;
  }
  Loop loop{.worker = worker, .helpers_wanted = width - 1};
  scheduler().run(loop);
  if (loop.failure) std::rethrow_exception(loop.failure);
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
