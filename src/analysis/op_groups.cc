#include "analysis/op_groups.h"

#include "analysis/source_lines.h"

namespace opscope {
namespace {

class GroupTally {
 public:
  GroupTally(const Selection& selection, bool by_source)
      : selection_(selection), profile_(selection.profile()), by_source_(by_source) {}

  void add_thread(TrackId id) {
    const Track& track = profile_.tracks[id];
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.op == kNone || !selection_.in_steps(track, event) ||
          !selection_.matches_op(label.op)) {
        continue;
      }
      const Duration self = track.self[event];
      totals_of(Side::kHost, label.op, {id, event}, label.shapes) +=
          {1, self, self, track.feeds_pipeline[event] ? self : Duration()};
    }
  }

  void add_stream(TrackId id) {
    const Track& track = profile_.tracks[id];
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_.label_of(track, event);
      const Origin& origin = track.origin[event];
      if (!is_work(label.kind) || !selection_.in_steps(track, event) ||
          !selection_.matches_op(origin.op)) {
        continue;
      }
      const EventRef execution = origin.execution;
      const bool is_new =
          !execution || seen_.insert(std::uint64_t{execution.track} << 32 | execution.index).second;
      const StringId shapes =
          label.shapes == 0 && execution ? profile_.label_of(execution).shapes : label.shapes;
      totals_of(Side::kDevice, origin.op, {id, event}, shapes) +=
          {is_new ? 1 : 0, track.self[event], track.self[event]};
    }
  }

  OpGroups finish() const {
    OpGroups found;
    for (const Side side : {Side::kDevice, Side::kHost}) {
      for (const auto& [key, totals] : totals_[static_cast<size_t>(side)]) {
        const std::string type(profile_.strings[static_cast<StringId>(key >> 32)]);
        const std::string detail(profile_.strings[static_cast<StringId>(key)]);
        std::string name = detail.empty() ? "(no source)" : detail;
        if (!by_source_)
          name = (type.empty() ? std::string(kNoOp) : type) + (detail.empty() ? "" : " " + detail);
        found.groups.ops[{side, name, type}] += totals;
        found.has_any = found.has_any || !detail.empty();
      }
    }
    return found;
  }

 private:
  OpTotals& totals_of(Side side, OpId op, EventRef event, StringId shapes) {
    if (by_source_ && lines_ == nullptr) lines_ = &selection_.shared<SourceLines>();
    const StringId type = by_source_ || op == kNone ? 0 : profile_.ops[op].type;
    const StringId detail = by_source_ ? lines_->line_of(event) : shapes;
    return totals_[static_cast<size_t>(side)][std::uint64_t{type} << 32 | detail];
  }

  const Selection& selection_;
  const Profile& profile_;
  bool by_source_;
  const SourceLines* lines_ = nullptr;
  std::array<HashMap<std::uint64_t, OpTotals>, 2> totals_;
  HashSet<std::uint64_t> seen_;
};

}  // namespace

OpGroups OpGroups::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  GroupTally tally(selection, selection.request().options.at("by") == "source");
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!selection.has_device(track.device)) continue;
    if (track.on_host()) tally.add_thread(id);
    if (track.on_device()) tally.add_stream(id);
  }
  return tally.finish();
}

void OpGroups::merge(OpGroups&& other) {
  groups.merge(std::move(other.groups));
  has_any = has_any || other.has_any;
}

}  // namespace opscope
