#include "features/inventory.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"

namespace opscope {
namespace {

std::vector<bool> working_devices(const Profile& profile) {
  std::vector<bool> works(profile.devices.size());
  for (const Track& track : profile.tracks) {
    const auto works_at = [&](LabelId label) { return is_work(profile.labels[label].kind); };
    if (track.on_device() && std::ranges::any_of(track.label, works_at)) works[track.device] = true;
  }
  return works;
}

void widen(std::optional<StepRange>& range, StepRange other) {
  if (!range) range = other;
  range = {std::min(range->first, other.first), std::max(range->last, other.last)};
}

std::string describe_devices(const Inventory& inventory) {
  std::map<std::string, std::set<std::tuple<std::uint32_t, std::string, std::string>>> by_model;
  for (const Inventory::File& file : inventory.files) {
    for (const Device& device : file.working) {
      const std::string_view model =
          device.model.empty() ? before_first(device.name, ":") : device.model;
      by_model[std::string(model)].emplace(file.participant.number, device.task, device.name);
    }
  }
  std::vector<std::string> parts;
  parts.reserve(by_model.size());
  for (const auto& [model, devices] : by_model) {
    parts.push_back(devices.size() == 1 ? model : fmt::format("{} × {}", devices.size(), model));
  }
  return parts.empty() ? "CPU" : join(parts, ", ");
}

}  // namespace

std::string Participant::describe() const {
  if (rank) return fmt::format("rank {}", *rank);
  return host.empty() ? fmt::format("host {}", number) : host;
}

Inventory Inventory::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  Inventory inventory;
  File file{
      .number = profile.file_number,
      .source = profile.file,
      .participant = Participant::of(profile),
      .framework = profile.framework,
      .length = profile.length,
      .drives_gpu = profile.drives_gpu,
      .steps_overlap = std::ranges::count(profile.warnings, "overlapping-steps", &Warning::id) > 0,
      .notes = profile.notes,
      .loop = profile.python.loop,
      .cores = profile.python.cores};
  const std::vector<bool> works = working_devices(profile);
  for (std::uint32_t id = 0; id < profile.devices.size(); ++id) {
    inventory.all_devices.insert(profile.devices[id].name);
    if (!selection.has_device(id)) continue;
    file.devices.push_back(profile.devices[id]);
    if (works[id]) file.working.push_back(profile.devices[id]);
  }
  file.has_events =
      std::ranges::any_of(profile.tracks, [](const Track& track) { return track.size() > 0; });
  file.has_unused_gpu =
      file.has_events && std::ranges::none_of(works, std::identity()) &&
      (profile.drives_gpu || std::ranges::any_of(profile.devices, &Device::is_gpu));
  inventory.files.push_back(std::move(file));
  for (std::uint32_t step = 0; step < profile.steps.size(); ++step) {
    widen(inventory.all_steps, {profile.steps[step].number, profile.steps[step].number});
    // An evaluation that was cut out of a step shares its number.
    const bool is_cut_out = step + 1 < profile.steps.size() &&
                            profile.steps[step].kind == StepKind::kEval &&
                            profile.steps[step + 1].number == profile.steps[step].number;
    if (selection.has_step(step) && !is_cut_out) ++inventory.selected_steps;
  }
  return inventory;
}

void Inventory::merge(Inventory&& other) {
  merge_sorted(files, std::move(other.files), &File::number);
  all_devices.merge(other.all_devices);
  if (other.all_steps) widen(all_steps, *other.all_steps);
  selected_steps += other.selected_steps;
}

Framework Inventory::framework() const {
  for (const File& file : files) {
    if (file.framework != Framework::kUnknown) return file.framework;
  }
  return Framework::kUnknown;
}

size_t Inventory::participants() const {
  std::set<std::uint32_t> numbers;
  for (const File& file : files) numbers.insert(file.participant.number);
  return numbers.size();
}

std::string Inventory::accelerator() const {
  for (const File& file : files) {
    if (!file.working.empty()) return std::string(before_first(file.working.front().name, ":"));
  }
  return "";
}

Paragraph run_heading(const Context& context) {
  const auto& inventory = context.facts.get<Inventory>();
  const auto participants = static_cast<std::int64_t>(inventory.participants());
  const bool has_ranks = participants > 1 && inventory.files.front().participant.rank;
  std::vector<std::string> parts{context.run.path, std::string(name_of(inventory.framework())),
                                 count_of(participants, has_ranks ? "rank" : "host"),
                                 describe_devices(inventory)};
  if (context.run.missing_ranks > 0) {
    parts[2] = fmt::format("{} of {}", participants, count_of(*context.run.world_size, "rank"));
  }
  // A log or a graph does not say what the job ran on.
  if (inventory.files.front().source.events == 0) parts.resize(2);
  if (inventory.selected_steps > 0) {
    const std::int64_t each = (inventory.selected_steps + participants - 1) / participants;
    parts.push_back(count_of(each, "step"));
  }
  std::erase(parts, "");
  return {printable(join(parts, " · ")), Paragraph::Style::kQuiet};
}

}  // namespace opscope
