#pragma once

#include <array>
#include <map>
#include <string>

#include "derive/activity/activity.h"
#include "features/facts.h"
#include "features/row_links.h"

namespace opscope {

// Time by phase, layer and kind: the devices' work where there is any, else the host's ops.
struct ModelFacts {
  // Its own time, without that of the layers inside it, and without collectives.
  struct Layer {
    std::string type;  // Empty for a label.
    std::string parent;
    std::int64_t calls = 0;
    WideDuration forward{};
    WideDuration backward{};
    WideDuration other{};

    WideDuration own() const { return forward + backward + other; }
    void merge(const Layer& more);
  };

  bool on_device = false;
  std::map<Phase, WideDuration> phases;
  std::map<KernelKind, WideDuration> kinds;
  std::map<std::string, Layer> layers;  // By path. The empty one is for work in no layer.

  static ModelFacts of(const Selection& selection);
  void merge(ModelFacts&& other);

  WideDuration total() const;
};

// Visits what the facts count: the devices' work, or if there is none the host's ops.
template <class Visit>
void for_each_model_event(const Selection& selection, const Visit& visit) {
  const Profile& profile = selection.profile();
  const bool on_device = !selection.shared<Activity>().devices.empty();
  for_each_counted(selection, [&](const Track& track, EventRef event) {
    if (track.on_device() != on_device || track.self[event.index] == Duration()) return;
    if (on_device
            ? !profile.is_earlier(track, event.index) && selection.matches_work(track, event.index)
            : selection.matches_op(profile.label_of(event).op))
      visit(track, event);
  });
}

KernelKind kind_of_work(const Profile& profile, const Label& label);

}  // namespace opscope
