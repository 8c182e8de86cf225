#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "app/server/open_run.h"

namespace opscope::server {

// A run that is being read, or has been.
struct Loading {
  std::string name;
  std::string version;
  Progress progress;
  std::shared_future<std::shared_ptr<const OpenRun>> run;

  // Waits for it. Throws a 422 if it cannot be read.
  std::shared_ptr<const OpenRun> get() const;
};

// Reads each version of a run once, and keeps the most recently used within a budget. The last
// one read stays whatever its size. Safe to share between threads.
class RunCache {
 public:
  explicit RunCache(std::uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}
  RunCache(const RunCache&) = delete;
  RunCache& operator=(const RunCache&) = delete;
  ~RunCache();

  // Null unless that version is here.
  std::shared_ptr<const Loading> find(const std::string& name, const std::string& version);
  // Starts reading, unless that is done or under way.
  std::shared_ptr<const Loading> open(ChosenRun run, const std::string& version);
  // Drops the runs whose files have changed or gone, but for a few that a page may still show.
  void trim_outdated(const std::function<bool(const Loading&)>& is_outdated);

 private:
  struct Entry {
    std::shared_ptr<Loading> loading;
    std::uint64_t bytes = 0;  // Zero until it is read.
  };

  std::shared_ptr<const Loading> touch(const std::string& name, const std::string& version);
  std::shared_ptr<const OpenRun> read(ChosenRun run, Loading& loading);
  void settle(const Loading& loading, std::uint64_t bytes);

  std::uint64_t budget_bytes_;
  std::mutex reading_;  // One at a time: each uses every core, and memory beyond the budget.
  std::mutex mutex_;
  std::condition_variable idle_;
  int readers_ = 0;
  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace opscope::server
