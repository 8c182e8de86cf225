#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "app/server/appearance.h"
#include "app/server/event_query.h"
#include "session/loaded_run.h"
#include "timeline/arrows.h"
#include "timeline/search.h"
#include "timeline/timeline.h"

namespace opscope::server {

// A run in memory, with the timeline's indices, each built when first needed.
// Safe to share between threads.
class OpenRun {
 public:
  OpenRun(ChosenRun run, bool must_own, Progress* progress, const Filter& only = {})
      : loaded_(std::move(run), must_own, progress, only) {}

  const LoadedRun& loaded() const { return loaded_; }
  const timeline::Timeline& timeline() const;
  const Appearance& appearance() const;
  const timeline::Arrows& arrows() const;
  std::shared_ptr<const timeline::Matches> matches(const EventQuery& query) const;

  // About what it takes once the indices are built.
  std::uint64_t bytes() const;

 private:
  template <class T>
  class Lazy {
   public:
    template <class... Sources>
    const T& get(const Sources&... sources) const {
      const std::scoped_lock lock(mutex_);
      if (!value_) value_.emplace(sources...);
      return *value_;
    }

   private:
    mutable std::mutex mutex_;
    mutable std::optional<T> value_;
  };

  struct Derived {
    explicit Derived(const std::vector<Profile>& files);
    std::vector<Profile> profiles;
  };

  LoadedRun loaded_;
  Lazy<Derived> derived_;
  Lazy<timeline::Timeline> timeline_;
  Lazy<Appearance> appearance_;
  Lazy<timeline::Arrows> arrows_;
  mutable std::mutex searching_;
  mutable EventQuery last_query_;
  mutable std::shared_ptr<const timeline::Matches> last_matches_;
};

}  // namespace opscope::server
