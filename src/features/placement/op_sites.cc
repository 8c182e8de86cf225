#include "features/placement/op_sites.h"

#include <array>

#include "derive/dependencies/fallbacks.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

class SiteFinder {
 public:
  explicit SiteFinder(const Selection& selection)
      : selection_(selection), profile_(selection.profile()), is_placed_(profile_.ops.size()) {}

  OpSites find() {
    add_device_work();
    for (const EventRef event : selection_.shared<Fallbacks>().executions) {
      const Track& track = profile_.tracks[event.track];
      add(profile_.label_of(event).op, track.device,
          {Basis::kFallback, records_placement(profile_) ? Duration() : track.self[event.index]});
    }
    for (const EventRef event : selection_.shared<Fallbacks>().beside_variables) {
      const Track& track = profile_.tracks[event.track];
      if (!selection_.in_steps(track, event.index)) continue;
      add(profile_.label_of(event).op, track.device, {Basis::kHostWork, track.self[event.index]});
    }
    add_allocators();
    add_host_ops();
    return named();
  }

 private:
  void add(OpId op, std::uint32_t device, const OpSites::Totals& totals) {
    sites_[std::uint64_t{op} << 32 | device] += totals;
    is_placed_[op] = true;
  }

  void add_device_work() {
    const Basis basis = records_placement(profile_) ? Basis::kRecorded : Basis::kKernels;
    for (const Track& track : profile_.tracks) {
      for (EventIndex event = 0; track.on_device() && event < track.size(); ++event) {
        const Origin& origin = track.origin[event];
        const Kind kind = profile_.label_of(track, event).kind;
        has_accelerator_ = has_accelerator_ || is_work(kind);
        if (origin.op == kNone || !is_work(kind) || !selection_.in_steps(track, event)) continue;
        // Where nodes are recorded, a copy's "op" is only the name of an edge.
        if (basis == Basis::kRecorded && !origin.execution) continue;
        add(origin.op, track.device, {basis, track.self[event]});
        if (origin.execution) add_callers(origin.execution, track.device);
      }
    }
  }

  void add_callers(EventRef execution, std::uint32_t device) {
    const Track& track = profile_.tracks[execution.track];
    std::vector<std::uint32_t>& placed_on = callers_placed_on_[execution.track];
    placed_on.resize(track.size(), kNone);
    for (EventIndex up = track.parent[execution.index]; up != kNone; up = track.parent[up]) {
      if (std::exchange(placed_on[up], device) == device) return;
      const Label& label = profile_.label_of(track, up);
      if (label.kind == Kind::kOp && label.op != kNone) add(label.op, device, {Basis::kKernels});
    }
  }

  void add_allocators() {
    if (records_placement(profile_)) return;
    HashMap<std::uint64_t, std::uint32_t> device_by_allocator;
    device_by_name_.assign(profile_.strings.size(), kNone);
    for (const Allocation& allocation : profile_.allocations) {
      if (allocation.bytes <= 0 || allocation.op == 0) continue;
      const auto [entry, is_new] = device_by_allocator.try_emplace(allocation.allocator, kNone);
      if (is_new) entry.value() = accelerator_of(profile_.strings[allocation.allocator]);
      if (entry->second != kNone) device_by_name_[allocation.op] = entry->second;
    }
  }

  // A GPU's ops use the host's memory too, so only a device's allocator proves anything.
  std::uint32_t accelerator_of(std::string_view allocator) const {
    const auto device =
        std::ranges::find(profile_.devices, device_of_allocator(allocator), &Device::name);
    if (device == profile_.devices.end() || device->is_cpu()) return kNone;
    return static_cast<std::uint32_t>(device - profile_.devices.begin());
  }

  void add_host_ops() {
    for (const Track& track : profile_.tracks) {
      for (EventIndex event = 0; track.on_host() && event < track.size(); ++event) {
        const OpId op = profile_.label_of(track, event).op;
        if (op != kNone && selection_.in_steps(track, event)) add_execution(op, track, event);
      }
    }
  }

  void add_execution(OpId op, const Track& track, EventIndex event) {
    const Duration self = profile_.devices[track.device].is_cpu() ? track.self[event] : Duration();
    if (records_placement(profile_)) {
      add(op, track.device, {Basis::kRecorded, self});
    } else if (track.feeds_pipeline[event] ||
               profile_.label_of(track, event).kind == Kind::kInputWait) {
      add(op, track.device, {Basis::kInput, self});
    } else if (!has_accelerator_ && !profile_.drives_gpu) {
      add(op, track.device, {Basis::kOnlyDevice, self});
    } else if (!is_placed_[op]) {
      const std::uint32_t device = device_by_name_[profile_.ops[op].name];
      add(op, device, {device == kNone ? Basis::kUnknown : Basis::kAllocator});
    }
  }

  OpSites named() const {
    OpSites facts;
    for (const auto& [key, totals] : sites_) {
      const auto op = static_cast<OpId>(key >> 32);
      const auto device = static_cast<std::uint32_t>(key);
      const bool is_chosen = device == kNone ? selection_.request().filter.devices.empty()
                                             : selection_.has_device(device);
      if (!is_chosen || !selection_.matches_op(op)) continue;
      facts.ops[{device == kNone ? Site{profile_.host, ""} : Site::of(profile_, device),
                 std::string(profile_.strings[profile_.ops[op].name]),
                 std::string(profile_.strings[profile_.ops[op].type])}] += totals;
    }
    return facts;
  }

  const Selection& selection_;
  const Profile& profile_;
  bool has_accelerator_ = false;
  // By track and event: the device that it, and all around it, was last added to.
  std::vector<std::vector<std::uint32_t>> callers_placed_on_{profile_.tracks.size()};
  std::vector<bool> is_placed_;                    // By op.
  std::vector<std::uint32_t> device_by_name_;      // By string.
  HashMap<std::uint64_t, OpSites::Totals> sites_;  // By op and device.
};

}  // namespace

std::string_view name_of(Basis basis) {
  constexpr std::array kNames{"",      "allocator", "kernels", "host_work", "only_device",
                              "input", "recorded",  "fallback"};
  return kNames[static_cast<size_t>(basis)];
}

OpSites OpSites::of(const Selection& selection) { return SiteFinder(selection).find(); }

}  // namespace opscope
