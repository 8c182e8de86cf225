#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <limits>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace opscope {

// All loops share one budget of threads, so nested loops never oversubscribe the machine.
// Zero means every core that the process may use. Call it while no loop runs.
void set_thread_limit(int threads);

// Calls body(0) to body(count - 1), starting them in order, at most `width` at a time.
// The first exception stops the loop and is thrown again to the caller.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body,
                  std::size_t width = std::numeric_limits<std::size_t>::max());

// Runs both, at once if a core is idle.
inline void in_parallel(const std::function<void()>& first, const std::function<void()>& second) {
  parallel_for(2, [&](std::size_t task) { task == 0 ? first() : second(); });
}

// For a lock that is held during long work: that work's loops may use this thread's core meanwhile.
std::unique_lock<std::mutex> lock_lending_core(std::mutex& mutex);

// Runs `worker` on this thread and on up to `width - 1` others as cores fall idle, and waits for
// all. A worker must return only when there is no work left to begin.
void run_workers(std::size_t width, const std::function<void()>& worker);

// Streams items through three stages: `produce` and `consume` one at a time and in the same order,
// `transform` in parallel. Items are used again. `produce` returns false at the end.
template <class Item, class Produce, class Transform, class Consume>
void ordered_pipeline(Produce produce, Transform transform, Consume consume) {
  // The serial stages cannot feed more threads than this.
  constexpr std::size_t kWidth = 12;
  std::mutex producing;
  bool has_ended = false;
  std::size_t produced = 0;
  std::mutex mutex;
  std::condition_variable item_freed;
  std::list<Item> items;
  std::vector<Item*> spare;
  std::map<std::size_t, Item*> transformed;
  std::size_t consumed = 0;
  bool failed = false;

  // A thread whose item is not next leaves it to the one that gets there, and takes another.
  const auto pass = [&](std::unique_lock<std::mutex>& lock) {
    item_freed.wait(lock, [&] { return failed || !spare.empty(); });
    if (failed) return false;
    Item& item = *spare.back();
    spare.pop_back();
    lock.unlock();
    std::size_t number = 0;
    {
      const std::scoped_lock only_producer(producing);
      // It stays set if `produce` throws.
      if (std::exchange(has_ended, true) || !produce(item)) return false;
      has_ended = false;
      number = produced++;
    }
    transform(item);
    lock.lock();
    transformed[number] = &item;
    for (; !failed && transformed.contains(consumed); ++consumed) {
      Item* const next = transformed.extract(consumed).mapped();
      lock.unlock();
      consume(*next);
      lock.lock();
      spare.push_back(next);
      item_freed.notify_all();
    }
    return true;
  };
  run_workers(kWidth, [&] {
    std::unique_lock lock(mutex);
    try {
      spare.insert(spare.begin(), {&items.emplace_back(), &items.emplace_back()});
      item_freed.notify_all();
      while (pass(lock)) {
      }
    } catch (...) {
      if (!lock) lock.lock();
      failed = true;
      item_freed.notify_all();
      throw;
    }
  });
}

}  // namespace opscope
