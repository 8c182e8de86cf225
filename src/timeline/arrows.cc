#include "timeline/arrows.h"

#include <algorithm>

#include "base/hash_map.h"
#include "base/text/text.h"
#include "import/names/sent_tensors.h"
#include "model/flows.h"

namespace opscope::timeline {
namespace {

class ArrowFinder {
 public:
  ArrowFinder(const Events& events, const Profile& profile, std::vector<Arrow>& arrows)
      : events_(events), profile_(profile), arrows_(arrows) {}

  void add_launches() {
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) {
      const std::vector<Origin>& origins = profile_.tracks[id].origin;
      for (EventIndex event = 0; event < origins.size(); ++event) {
        add(origins[event].launch, {id, event}, "launch");
        add(origins[event].execution, {id, event}, "op");
      }
    }
  }

  void add_tensors() {
    for (const Node& node : profile_.nodes) {
      const OpId op = profile_.label_of(node.event).op;
      if (op == kNone || !profile_.tracks[node.event.track].on_host()) continue;
      runs_[profile_.strings[profile_.ops[op].name]].emplace_back(start_of(node.event), node.event);
    }
    for (auto entry = runs_.begin(); entry != runs_.end(); ++entry)
      std::ranges::sort(entry.value());
    for (const Node& node : profile_.nodes) {
      for (const StringId input : node.inputs) {
        const std::string_view tensor = profile_.strings[input];
        add(producer_of(tensor, start_of(node.event)), node.event, tensor);
      }
    }
  }

  void add_flows() {
    for (const auto& [from, to] : flows_of(profile_)) {
      add(from.event, to.event, profile_.strings[to.mark->name]);
    }
  }

 private:
  using Run = std::pair<Duration, EventRef>;

  Duration start_of(EventRef event) const { return profile_.interval_of(event).start; }

  void add(EventRef from, EventRef to, std::string_view label) {
    if (!from || !to || from == to) return;
    arrows_.push_back({events_.id_of(profile_, from), events_.id_of(profile_, to), label});
  }

  // An input is "node", "node:1" or "^node".
  EventRef producer_of(std::string_view tensor, Duration time) const {
    const std::string_view node = before_first(tensor.substr(tensor.starts_with('^') ? 1 : 0), ":");
    auto found = runs_.find(node);
    if (found == runs_.end()) found = runs_.find(as_sent_by_device(node));
    if (found == runs_.end()) found = runs_.find(as_first_sent(node));
    if (found == runs_.end()) return {};
    const auto later = std::ranges::upper_bound(found->second, time, {}, &Run::first);
    return later == found->second.begin() ? EventRef{} : std::prev(later)->second;
  }

  const Events& events_;
  const Profile& profile_;
  std::vector<Arrow>& arrows_;
  HashMap<std::string_view, std::vector<Run>> runs_;
};

}  // namespace

Arrows::Arrows(const Events& events) {
  for (const Profile& profile : events.profiles()) {
    ArrowFinder finder(events, profile, by_source_);
    finder.add_launches();
    finder.add_tensors();
    // A file that names its nodes' inputs draws the same again as flows.
    if (profile.nodes.empty()) finder.add_flows();
  }
  const auto ends = [](const Arrow& arrow) { return std::pair(arrow.from, arrow.to); };
  std::ranges::stable_sort(by_source_, {}, ends);
  by_source_.erase(std::ranges::unique(by_source_, {}, ends).begin(), by_source_.end());
  by_target_ = by_source_;
  std::ranges::stable_sort(by_target_, {}, &Arrow::to);
}

std::span<const Arrow> Arrows::leaving(EventId id) const {
  return std::ranges::equal_range(by_source_, id, {}, &Arrow::from);
}

std::span<const Arrow> Arrows::reaching(EventId id) const {
  return std::ranges::equal_range(by_target_, id, {}, &Arrow::to);
}

}  // namespace opscope::timeline
