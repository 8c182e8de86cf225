// What each block of a heap is for, from the phases in which it is allocated and freed.

#include <algorithm>
#include <map>

#include "derive/activity/model_map.h"
#include "derive/steps.h"
#include "features/memory/heaps.h"
#include "import/names/frameworks.h"
#include "import/names/model_scopes.h"
#include "model/issuing_step.h"

namespace opscope {

void Heap::find_phases(const Selection& selection) {
  const bool goes_by_names = conventions_of(profile_->framework).op_names_are_unique;
  HashMap<StringId, std::pair<Phase, StringId>> by_op;
  HashMap<std::uint32_t, StringId> by_layer;
  const ModelMap* model = nullptr;
  for (size_t index = 0; index < entries_.size(); ++index) {
    Entry& entry = entries_[index];
    const Allocation& block = event(index);
    entry.phase = block.phase;
    const EventIndex running = event_at(block);
    if (running != kNone && goes_by_names) {
      const auto [known, is_new] = by_op.try_emplace(op_of(block));
      if (is_new) {
        const ModelScope scope = scope_of_op(text(known->first));
        known.value() = {scope.phase, layers_.intern(scope.path)};
      }
      std::tie(entry.phase, entry.layer) = known->second;
      if (profile_->tracks[block.track].feeds_pipeline[running]) entry.phase = Phase::kInput;
    } else if (running != kNone) {
      if (model == nullptr) model = &selection.shared<ModelMap>();
      const auto [phase, layer] = model->spot_of({block.track, running});
      const auto [known, is_new] = by_layer.try_emplace(layer);
      if (is_new && layer != kNone) known.value() = layers_.intern(model->layers()[layer].path);
      entry.phase = phase;
      entry.layer = known->second;
    }
    if (block.layer != 0) entry.layer = layers_.intern(text(block.layer));
  }
}

namespace {

// What comes after an entry. Each is kNone where nothing does.
struct Outlook {
  std::uint32_t next_backward = kNone;
  std::uint32_t backward_end = kNone;  // Of the pass under way.
  std::uint32_t next_forward = kNone;
  bool trains = false;
};

MemoryRole role_by_lifetime(const std::vector<Heap::Entry>& entries, size_t index,
                            const Outlook& then) {
  using enum MemoryRole;
  const std::uint32_t freed = entries[index].partner;
  const bool is_updated = freed != kNone && entries[freed].phase == Phase::kOptimizer;
  switch (entries[index].phase) {
    case Phase::kInput:
      return kInputs;
    case Phase::kEvaluation:
      return kActivations;
    case Phase::kForward:
      return then.next_backward == kNone || freed >= then.next_backward ? kActivations : kTemporary;
    case Phase::kBackward:
      return freed > then.backward_end || is_updated ? kGradients : kTemporary;
    case Phase::kOptimizer:
      return freed == kNone || (is_updated && freed > then.next_backward) ? kOptimizer : kTemporary;
    case Phase::kOther:
      return then.trains && freed != kNone && freed > then.next_forward ? kInputs : kUnknown;
    default:
      return kUnknown;
  }
}

}  // namespace

void Heap::find_roles() {
  using enum MemoryRole;
  const auto outlasts_its_request = [&](size_t index) {
    const std::uint32_t step = step_holding(profile_->steps, event(index).time);
    const std::uint32_t freed = entries_[index].partner;
    return step != kNone && is_serving(profile_->steps[step].kind) &&
           (freed == kNone || event(freed).time >= profile_->steps[step].host_time.end);
  };
  HashSet<std::int64_t> weight_sizes;
  for (size_t index = 0; index < entries_.size(); ++index) {
    if (event(index).role == kWeights) weight_sizes.insert(event(index).bytes);
  }
  Outlook then{.trains = std::ranges::count(entries_, Phase::kBackward, &Entry::phase) > 0};
  for (auto index = static_cast<std::uint32_t>(entries_.size()); index-- > 0;) {
    Entry& entry = entries_[index];
    const Allocation& block = event(index);
    if (entry.phase == Phase::kBackward) {
      if (then.next_forward <= then.next_backward) then.backward_end = index;
      then.next_backward = index;
    }
    if (block.bytes <= 0) continue;
    if (entry.phase == Phase::kForward) then.next_forward = index;
    // One model's output can be another's input.
    const bool is_output = block.role == kInputs && entry.phase == Phase::kForward;
    entry.role = block.role;
    if (block.is_earlier || (block.role != kUnknown && !is_output)) continue;
    entry.role = role_by_lifetime(entries_, index, then);
    if (entry.role == kActivations && outlasts_its_request(index)) entry.role = kCache;
    // A running average of a weight is also made anew for each step.
    if (entry.phase == Phase::kOther && weight_sizes.contains(block.bytes)) entry.role = kUnknown;
  }
}

// Each gradient has a weight of its own size, which was there before.
void Heap::find_weights_by_size() {
  if (std::ranges::count(std::span(entries_).first(earlier_), MemoryRole::kWeights, &Entry::role) >
          0 ||
      earlier_ == 0)
    return;
  std::map<std::int64_t, std::pair<int, int>>
      gradients;  // By size: how many are alive, and the most.
  for (size_t index = earlier_; index < entries_.size(); ++index) {
    const bool is_free = event(index).bytes <= 0;
    const size_t made = is_free ? entries_[index].partner : index;
    if (made == kNone || entries_[made].role != MemoryRole::kGradients) continue;
    auto& [alive, most] = gradients[event(made).bytes];
    most = std::max(most, alive += is_free ? -1 : 1);
  }
  for (size_t index = 0; index < earlier_; ++index) {
    Entry& entry = entries_[index];
    const auto same = gradients.find(event(index).bytes);
    if (entry.role == MemoryRole::kUnknown && entry.partner == kNone && same != gradients.end() &&
        same->second.second-- > 0)
      entry.role = MemoryRole::kWeights;
  }
}

}  // namespace opscope
