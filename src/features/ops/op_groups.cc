#include "features/ops/op_groups.h"

#include "derive/activity/model_map.h"
#include "derive/activity/source_lines.h"
#include "features/ops/implied_executions.h"

namespace opscope {
namespace {

class GroupTally {
 public:
  GroupTally(const Selection& selection, std::string_view by, RowEvents* rows = nullptr)
      : rows_(rows),
        selection_(selection),
        profile_(selection.profile()),
        lines_(by == "source" ? &selection.shared<SourceLines>() : nullptr),
        model_(by == "scope" ? &selection.shared<ModelMap>() : nullptr) {}

  void add_tracks() {
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) {
      const Track& track = profile_.tracks[id];
      if (!selection_.has_device(track.device)) continue;
      if (track.on_host()) add_thread(id);
      if (track.on_device()) add_stream(id);
    }
  }

  void add_thread(TrackId id) {
    const Track& track = profile_.tracks[id];
    for (EventIndex event = 0; event < track.size(); ++event) {
      const Label& label = profile_.label_of(track, event);
      if (label.op == kNone || !selection_.in_steps(track, event) ||
          !selection_.matches_op(label.op)) {
        continue;
      }
      const Duration self = track.self[event];
      const Member member = member_of(Side::kHost, label.op, {id, event}, label.shapes);
      members_[member].totals += {label.instruction == 0 ? 1 : 0, self, self,
                                  track.feeds_pipeline[event] ? self : Duration()};
      if (label.instruction != 0) implied_.add_instruction(member, track.label[event]);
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
      const StringId shapes =
          label.shapes == 0 && execution ? profile_.label_of(execution).shapes : label.shapes;
      const Member member = member_of(Side::kDevice, origin.op, {id, event}, shapes);
      OpTotals& totals = members_[member].totals;
      totals += {0, track.self[event], track.self[event]};
      if (origin.op != kNone && !has_recorded_execution(profile_, origin)) {
        implied_.add_work(member, {id, event});
      } else if (origin.op == kNone ||
                 seen_.insert(std::uint64_t{execution.track} << 32 | execution.index).second) {
        ++totals.count;
      }
    }
  }

  OpGroups finish() && {
    for (const auto& [member, count] : implied_.take()) members_[member].totals.count += count;
    OpGroups found;
    for (const auto& [side, op, detail, totals] : members_) {
      found.groups.ops[group_of(side, op, detail)] += totals;
      found.has_any = found.has_any || detail != 0;
    }
    return found;
  }

 private:
  // One op's part of a group.
  using Member = ImpliedExecutions::Key;
  struct MemberTotals {
    Side side = Side::kHost;
    OpId op = kNone;
    StringId detail = 0;
    OpTotals totals;
  };

  Member member_of(Side side, OpId op, EventRef event, StringId shapes) {
    StringId detail = lines_ != nullptr ? lines_->line_of(event) : shapes;
    // A layer's number, from 1.
    if (model_ != nullptr) detail = model_->spot_of(event).layer + 1;
    const auto [entry, is_new] = numbers_[static_cast<size_t>(side)].try_emplace(
        std::uint64_t{op} << 32 | detail, static_cast<Member>(members_.size()));
    if (is_new) members_.push_back({side, op, detail});
    if (rows_ != nullptr)
      rows_->add(event, entry->second, [&] { return group_of(side, op, detail).cells(); });
    return entry->second;
  }

  OpKey group_of(Side side, OpId op, StringId id) const {
    if (model_ != nullptr)
      return {side, id == 0 ? "(top level)" : model_->layers()[id - 1].path, ""};
    const std::string detail(profile_.strings[id]);
    if (lines_ != nullptr) return {side, detail.empty() ? "(no source)" : detail, ""};
    const std::string type = OpKey::of(profile_, side, op).type;
    return {side, (type.empty() ? std::string(kNoOp) : type) + (detail.empty() ? "" : " " + detail),
            type};
  }

  RowEvents* rows_;
  const Selection& selection_;
  const Profile& profile_;
  const SourceLines* lines_;
  const ModelMap* model_;
  std::vector<MemberTotals> members_;
  std::array<HashMap<std::uint64_t, Member>, 2> numbers_;  // By side, then by op and detail.
  ImpliedExecutions implied_{profile_};
  HashSet<std::uint64_t> seen_;
};

}  // namespace

OpGroups OpGroups::of(const Selection& selection) {
  const std::string by = *kOpsBy.in(selection.request().options);
  if (by == "scope" && !selection.shared<ModelMap>().has_ranges()) return {};
  GroupTally tally(selection, by);
  tally.add_tracks();
  return std::move(tally).finish();
}

bool gather_groups(const Selection& selection, std::string_view by, RowEvents& rows) {
  if (by == "scope" && !selection.shared<ModelMap>().has_ranges()) return false;
  GroupTally(selection, by, &rows).add_tracks();
  return true;
}

void OpGroups::merge(OpGroups&& other) {
  groups.merge(std::move(other.groups));
  has_any = has_any || other.has_any;
}

}  // namespace opscope
