#include "features/placement/fallback_facts.h"

#include "derive/dependencies/fallbacks.h"
#include "derive/dependencies/idle_blame.h"

namespace opscope {
namespace {

WideDuration exposed_time(const Selection& selection) {
  const auto& devices = selection.shared<IdleBlame>().devices;
  WideDuration exposed{};
  for (const IdleBlame::OnDevice& device : devices) exposed += device.fallback.length();
  return devices.empty() ? exposed : exposed / std::ssize(devices);
}

}  // namespace

FallbackFacts::Totals& FallbackFacts::Totals::operator+=(const Totals& other) {
  count += other.count;
  self += other.self;
  longest.keep_longer(other.longest);
  return *this;
}

FallbackFacts FallbackFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  FallbackFacts facts;
  for (const EventRef event : selection.shared<Fallbacks>().executions) {
    const Op& op = profile.ops[profile.label_of(event).op];
    facts.ops[{std::string(profile.strings[op.name]), std::string(profile.strings[op.type])}] +=
        {1, profile.tracks[event.track].self[event.index], selection.place_of(event)};
  }
  if (!facts.ops.empty()) facts.exposed = exposed_time(selection);
  return facts;
}

void FallbackFacts::merge(FallbackFacts&& other) {
  exposed += other.exposed;
  merge_values(ops, std::move(other.ops));
}

}  // namespace opscope
