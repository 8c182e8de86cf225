#include "import/names/eager_ops.h"

#include <algorithm>

#include "base/text/text.h"
#include "import/names/op_names.h"

namespace opscope {
namespace {

constexpr std::string_view kDispatchPrefix = "EagerLocalExecute: ";
constexpr std::string_view kKernelCall = "EagerKernelExecute";

enum class EagerRole : std::uint8_t { kUnrelated, kDispatch, kKernel, kOp };

EagerRole eager_role_of(const Profile& profile, const Label& label) {
  const std::string_view name = profile.strings[label.name];
  if (label.op != kNone) return EagerRole::kOp;
  if (name == kKernelCall) return EagerRole::kKernel;
  return name.starts_with(kDispatchPrefix) ? EagerRole::kDispatch : EagerRole::kUnrelated;
}

// Returns each kernel call that holds no op, with the label of its dispatch.
std::vector<std::pair<EventIndex, LabelId>> bare_kernel_calls(const Track& track,
                                                              const std::vector<EagerRole>& roles) {
  const auto is = [&](EagerRole role, EventIndex event) {
    return roles[track.label[event]] == role;
  };
  std::vector<std::pair<EventIndex, LabelId>> bare;
  if (std::ranges::none_of(track.label,
                           [&](LabelId id) { return roles[id] == EagerRole::kDispatch; })) {
    return bare;
  }
  std::vector<EventIndex> events;
  for (EventIndex event = 0; event < track.size(); ++event) {
    if (!is(EagerRole::kUnrelated, event)) events.push_back(event);
  }
  std::ranges::stable_sort(events, {}, [&](EventIndex event) {
    return std::pair(track.start[event], -track.duration[event]);
  });
  for (size_t i = 0; i + 1 < events.size(); ++i) {
    const EventIndex dispatch = events[i];
    const EventIndex call = events[i + 1];
    if (!is(EagerRole::kDispatch, dispatch) || !is(EagerRole::kKernel, call) ||
        track.end(call) > track.end(dispatch)) {
      continue;
    }
    size_t inner = i + 2;
    while (inner < events.size() && is(EagerRole::kKernel, events[inner]) &&
           track.start[events[inner]] < track.end(call)) {
      ++inner;
    }
    if (inner == events.size() || track.start[events[inner]] >= track.end(call)) {
      bare.emplace_back(call, track.label[dispatch]);
    }
  }
  return bare;
}

}  // namespace

void name_eager_ops(ProfileBuilder& builder) {
  Profile& profile = builder.profile();
  // Older versions put the op in this event's name, and do write op events.
  const auto is_recent = [&](const Label& label) {
    return label.kind == Kind::kEager && profile.strings[label.name] == "EagerExecute";
  };
  if (std::ranges::none_of(profile.labels, is_recent)) return;
  std::vector<EagerRole> roles;
  roles.reserve(profile.labels.size());
  for (const Label& label : profile.labels) roles.push_back(eager_role_of(profile, label));

  HashMap<LabelId, LabelId> op_of_dispatch;
  for (Track& track : profile.tracks) {
    if (!track.on_host()) continue;
    for (const auto& [call, dispatch] : bare_kernel_calls(track, roles)) {
      if (!op_of_dispatch.contains(dispatch)) {
        const std::string type(
            profile.strings[profile.labels[dispatch].name].substr(kDispatchPrefix.size()));
        const bool computes = !type.starts_with("__") && kind_of_op(type) == Kind::kOp;
        op_of_dispatch[dispatch] = computes ? builder.label({.name = type + ":" + type,
                                                             .kind = Kind::kOp,
                                                             .op_name = type,
                                                             .op_type = type})
                                            : kNone;
      }
      if (op_of_dispatch[dispatch] != kNone) track.label[call] = op_of_dispatch[dispatch];
    }
  }
}

}  // namespace opscope
