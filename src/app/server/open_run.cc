#include "app/server/open_run.h"

#include "app/server/derived_tracks.h"
#include "base/parallel/parallel.h"

namespace opscope::server {
namespace {

// A start, a running sum and an id in the zoom index.
constexpr std::uint64_t kIndexBytesPerEvent = 20;
// A string's view, and its slots in a half-empty hash table.
constexpr std::uint64_t kBytesPerString = 80;

template <class... Columns>
std::uint64_t bytes_in(const Columns&... columns) {
  return ((columns.size() * sizeof(typename Columns::value_type)) + ...);
}

std::uint64_t bytes_of(const Profile& profile) {
  std::uint64_t bytes = bytes_in(profile.labels, profile.allocations, profile.nodes,
                                 profile.tensors, profile.counters, profile.marks);
  for (StringId id = 0; id < profile.strings.size(); ++id) {
    bytes += profile.strings[id].size() + kBytesPerString;
  }
  std::uint64_t argument_bytes = 0;
  for (const Track& track : profile.tracks) {
    bytes += bytes_in(track.start, track.duration, track.label, track.arguments, track.causes,
                      track.effects, track.parent, track.self, track.origin);
    // Device work has two arrows, each kept twice.
    bytes += track.size() * kIndexBytesPerEvent + track.origin.size() * 4 * sizeof(timeline::Arrow);
    for (const std::string_view arguments : track.arguments) argument_bytes += arguments.size();
  }
  // An XSpace is kept whole, and of JSON only the arguments.
  return bytes + std::max(argument_bytes, profile.file.format == "xspace" ? profile.file.bytes : 0);
}

}  // namespace

OpenRun::Derived::Derived(const std::vector<Profile>& files) : profiles(files.size()) {
  parallel_for(files.size(), [&](size_t i) { profiles[i] = derived_tracks(files[i]); });
}

const timeline::Timeline& OpenRun::timeline() const {
  return timeline_.get(loaded_.profiles(), derived_.get(loaded_.profiles()).profiles);
}

const Appearance& OpenRun::appearance() const { return appearance_.get(timeline().events()); }

const timeline::Arrows& OpenRun::arrows() const { return arrows_.get(timeline().events()); }

std::shared_ptr<const timeline::Matches> OpenRun::matches(const EventQuery& query) const {
  const std::scoped_lock lock(searching_);
  if (!last_matches_ || last_query_ != query) {
    last_matches_ = std::make_shared<const timeline::Matches>(
        timeline(), events_found(timeline(), appearance(), query));
    last_query_ = query;
  }
  return last_matches_;
}

std::uint64_t OpenRun::bytes() const {
  std::uint64_t bytes = 0;
  for (const Profile& profile : loaded_.profiles()) bytes += bytes_of(profile);
  return bytes;
}

}  // namespace opscope::server
