#include "derive/pipeline.h"

#include "base/hash_map.h"
#include "base/parallel/parallel.h"

namespace opscope {
namespace {

// A stage's function can call another through a thread pool; deeper chains do not occur.
constexpr int kMostPipelineHandOvers = 4;

void mark_track(const Profile& profile, const HashSet<std::uint64_t>& functions, Track& track) {
  std::vector<bool>& feeds = track.feeds_pipeline;
  feeds.assign(track.size(), false);
  for (const Link& link : track.effects) {
    if (link.space == Link::kExecutor && functions.contains(link.id)) feeds[link.event] = true;
  }
  for (EventIndex event = 0; event < track.size(); ++event) {
    const Kind kind = profile.label_of(track, event).kind;
    const EventIndex parent = track.parent[event];
    if (kind == Kind::kIterator || kind == Kind::kPipeline ||
        (parent != kNone &&
         (feeds[parent] || profile.label_of(track, parent).kind == Kind::kInputWait))) {
      feeds[event] = true;
    }
  }
}

// Returns whether it found any new ones.
bool collect_functions(const Profile& profile, HashSet<std::uint64_t>& functions) {
  const size_t known = functions.size();
  for (const Track& track : profile.tracks) {
    if (!track.on_host()) continue;
    for (const Link& link : track.causes) {
      if (link.space != Link::kExecutor) continue;
      if (profile.label_of(track, link.event).kind == Kind::kPipeline ||
          (!track.feeds_pipeline.empty() && track.feeds_pipeline[link.event])) {
        functions.insert(link.id);
      }
    }
  }
  return functions.size() > known;
}

}  // namespace

void derive_pipeline(Profile& profile) {
  HashSet<std::uint64_t> functions;
  collect_functions(profile, functions);
  for (int round = 0; round < kMostPipelineHandOvers; ++round) {
    parallel_for(profile.tracks.size(), [&](size_t id) {
      if (profile.tracks[id].on_host()) mark_track(profile, functions, profile.tracks[id]);
    });
    if (!collect_functions(profile, functions)) break;
  }
}

}  // namespace opscope
