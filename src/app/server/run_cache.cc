#include "app/server/run_cache.h"

#include <algorithm>
#include <thread>

#include "app/server/http.h"
#include "base/io/machine.h"

namespace opscope::server {
namespace {

// More than the pages that people keep open. A job that profiles itself every minute would
// otherwise fill the whole budget with runs that no one can open again.
constexpr int kMostOutdatedRuns = 8;

}  // namespace

RunCache::~RunCache() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [&] { return readers_ == 0; });
}

std::shared_ptr<const Loading> RunCache::touch(const std::string& name,
                                               const std::string& version) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.loading->name == name && entry.loading->version == version;
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->loading;
}

std::shared_ptr<const Loading> RunCache::find(const std::string& name, const std::string& version) {
  const std::scoped_lock lock(mutex_);
  return touch(name, version);
}

std::shared_ptr<const OpenRun> RunCache::read(ChosenRun run, Loading& loading) {
  const std::scoped_lock lock(reading_);
  try {
    return std::make_shared<const OpenRun>(std::move(run), true, &loading.progress);
  } catch (const Error& error) {
    throw HttpError(Status::kUnprocessable, "unreadable", error.what());
  }
}

// With no bytes it failed, and is forgotten so that the next request tries again.
void RunCache::settle(const Loading& loading, std::uint64_t bytes) {
  std::list<Entry> dropped;
  {
    const std::scoped_lock lock(mutex_);
    std::uint64_t kept = bytes;
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto entry = next++;
      const bool is_own = entry->loading.get() == &loading;
      if (is_own) entry->bytes = bytes;
      if (!is_own) kept += entry->bytes;
      if (is_own ? bytes == 0 : bytes > 0 && entry->bytes > 0 && kept > budget_bytes_) {
        dropped.splice(dropped.end(), entries_, entry);
      }
    }
  }
  if (dropped.empty()) return;
  dropped.clear();
  release_free_memory();
}

void RunCache::trim_outdated(const std::function<bool(const Loading&)>& is_outdated) {
  std::list<Entry> dropped;  // Freed after the lock.
  const std::scoped_lock lock(mutex_);
  int outdated = 0;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (is_outdated(*entry->loading) && ++outdated > kMostOutdatedRuns) {
      dropped.splice(dropped.end(), entries_, entry);
    }
  }
}

std::shared_ptr<const OpenRun> Loading::get() const {
  try {
    return run.get();
  } catch (const HttpError& shared) {
    // Each thread gets its own: ThreadSanitizer cannot see who frees one that several hold.
    throw HttpError(shared.status, shared.id, shared.what());
  }
}

std::shared_ptr<const Loading> RunCache::open(ChosenRun run, const std::string& version) {
  const std::scoped_lock lock(mutex_);
  if (auto known = touch(run.run.name, version)) return known;
  std::promise<std::shared_ptr<const OpenRun>> promise;
  const auto loading = std::make_shared<Loading>();
  loading->name = run.run.name;
  loading->version = version;
  loading->run = promise.get_future();
  std::thread([this, loading, run = std::move(run), promise = std::move(promise)]() mutable {
    try {
      const std::shared_ptr<const OpenRun> opened = read(std::move(run), *loading);
      settle(*loading, std::max<std::uint64_t>(opened->bytes(), 1));
      promise.set_value(opened);
    } catch (...) {
      settle(*loading, 0);
      promise.set_exception(std::current_exception());
    }
    const std::scoped_lock done(mutex_);
    --readers_;
    idle_.notify_all();
  }).detach();
  ++readers_;
  entries_.push_front({loading});
  return loading;
}

}  // namespace opscope::server
