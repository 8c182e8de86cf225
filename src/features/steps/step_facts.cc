#include "features/steps/step_facts.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/median.h"
#include "derive/activity/activity.h"

namespace opscope {
namespace {

// When each part goes on. An instant belongs to the first part that has it.
using Claims = std::vector<std::pair<Part, const IntervalSet*>>;

Claims claims_of(const Activity& host, const Activity::OnDevice* device) {
  Claims claims{{Part::kProfiler, &host.profiler},
                {Part::kLoading, &host.loading},
                {Part::kInput, &host.input},
                {Part::kCompile, &host.compile},
                {Part::kHost, &host.host}};
  if (device != nullptr) {
    claims.insert(claims.end(), {{Part::kDeviceCompute, &device->compute},
                                 {Part::kCommunication, &device->communication},
                                 {Part::kCopy, &device->copy},
                                 {Part::kInput, &device->input},
                                 {Part::kQueued, &device->queued}});
  } else {
    // With no device, the host's own exchanges are the communication.
    claims.emplace_back(Part::kCommunication, &host.exchange);
  }
  std::ranges::stable_sort(claims, {}, &Claims::value_type::first);
  return claims;
}

Parts parts_within(const Claims& claims, Interval window) {
  Parts parts;
  IntervalSet unclaimed = IntervalSet::of({window});
  Duration left = unclaimed.length();
  for (const auto& [part, when] : claims) {
    if (when->overlapping(window).empty()) continue;
    unclaimed = unclaimed.without(*when);
    const Duration before = std::exchange(left, unclaimed.length());
    parts[part] += before - left;
  }
  parts[Part::kOther] = left;
  return parts;
}

std::vector<StepRow> empty_rows(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<StepRow> rows;
  if (profile.steps.empty() && !selection.request().filter.steps) {
    rows.push_back(
        {Participant::of(profile), 0, true, selection.place_of(Interval{{}, profile.length})});
  }
  for (std::uint32_t i = 0; i < profile.steps.size(); ++i) {
    const Step& step = profile.steps[i];
    if (!selection.has_step(i)) continue;
    rows.push_back({.participant = Participant::of(profile),
                    .number = step.number,
                    .inferred = step.inferred,
                    .place = selection.place_of(step.time),
                    .kind = step.kind,
                    .tokens = step.tokens});
  }
  return rows;
}

// Unless there is nothing else.
auto without_evaluations(const std::vector<StepRow>& rows) {
  const bool has_others =
      std::ranges::count(rows, StepKind::kEval, &StepRow::kind) < std::ssize(rows);
  return rows | std::views::filter(
                    [=](const StepRow& row) { return !has_others || row.kind != StepKind::kEval; });
}

}  // namespace

std::string column_of(Part part) { return std::string(name_of(part)) + "_us"; }

std::string label_of(Part part, std::string_view accelerator) {
  constexpr std::array kLabels{" compute",
                               "Communication",
                               "Copies",
                               "The profiler itself",
                               "Loading kernels",
                               "Waiting for input",
                               "Tracing and compiling",
                               "Launched, not started",
                               "Host",
                               "Python or untraced"};
  return std::string(part == Part::kDeviceCompute ? accelerator : "") +
         kLabels[static_cast<size_t>(part)];
}

WideDuration Parts::total() const {
  return std::accumulate(times_.begin(), times_.end(), WideDuration());
}

WideDuration Parts::device_work() const {
  return (*this)[Part::kDeviceCompute] + (*this)[Part::kCommunication] + (*this)[Part::kCopy];
}

Parts& Parts::operator+=(const Parts& other) {
  for (const Part part : kParts) (*this)[part] += other[part];
  return *this;
}

Parts Parts::divided_by(std::int64_t count) const {
  Parts mean;
  if (count == 0) return mean;
  for (const Part part : kParts) mean[part] = (*this)[part] / count;
  *std::ranges::max_element(mean.times_) += total() / count - mean.total();
  return mean;
}

StepFacts StepFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& activity = selection.shared<Activity>();
  const std::vector<Interval> windows = selection.windows();
  std::vector<StepRow> rows = empty_rows(selection);
  std::vector<StepRow> device_rows;
  for (const Activity::OnDevice& on_device : activity.devices) {
    const Claims claims = claims_of(activity, &on_device);
    const Device& device = profile.devices[on_device.device];
    for (size_t i = 0; i < rows.size(); ++i) {
      StepRow& row = device_rows.emplace_back(rows[i]);
      row.parts = parts_within(claims, windows[i]);
      row.host = profile.host_of(device);
      row.device = device.name;
      rows[i].parts += row.parts;
    }
  }
  std::ranges::stable_sort(device_rows, {}, &StepRow::order);
  if (activity.devices.empty()) {
    const Claims claims = claims_of(activity, nullptr);
    for (size_t i = 0; i < rows.size(); ++i) rows[i].parts = parts_within(claims, windows[i]);
  } else {
    for (StepRow& row : rows) row.parts = row.parts.divided_by(std::ssize(activity.devices));
  }
  if (profile.steps.empty())
    return {.spans = std::move(rows), .device_spans = std::move(device_rows)};
  return {.steps = std::move(rows), .device_steps = std::move(device_rows)};
}

void StepFacts::merge(StepFacts&& other) {
  for (const auto rows :
       {&StepFacts::steps, &StepFacts::device_steps, &StepFacts::spans, &StepFacts::device_spans}) {
    merge_sorted(this->*rows, std::move(other.*rows), &StepRow::order);
  }
}

Parts StepFacts::usual() const {
  const UsualLengths lengths(rows());
  std::map<std::uint32_t, std::vector<Parts>> by_participant;
  for (const StepRow& row : without_evaluations(rows())) {
    if (!lengths.is_slow(row.size())) by_participant[row.participant.number].push_back(row.parts);
  }
  Parts sum;
  std::int64_t count = 0;
  for (const auto& [participant, own] : by_participant) {
    std::vector<StepCost> idle;
    idle.reserve(own.size());
    for (const Parts& parts : own)
      idle.push_back({parts.total() - parts[Part::kDeviceCompute], parts.total()});
    const auto [first, last] = without_odd_ends(idle);
    for (size_t i = first; i < last; ++i, ++count) sum += own[i];
  }
  return sum.divided_by(count);
}

StepSummary StepFacts::summary() const {
  StepSummary summary;
  if (rows().empty()) return summary;
  std::vector<WideDuration> lengths;
  for (const StepRow& row : without_evaluations(rows())) {
    if (!steps.empty()) ++summary.steps;
    summary.mean += row.parts;
    summary.inferred = summary.inferred || row.inferred;
    lengths.push_back(row.place.length());
  }
  summary.mean = summary.mean.divided_by(std::ssize(lengths));
  summary.shortest = std::ranges::min(lengths);
  summary.median = median_of(lengths);
  summary.longest = std::ranges::max(lengths);
  return summary;
}

}  // namespace opscope
