#include "features/info/info.h"

#include <algorithm>

#include "base/parallel/parallel.h"
#include "model/sweep.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

TableSchema runs_schema() {
  return {"runs",
          "The runs under the path, newest first",
          {{"run", Unit::kText, "Its name, as --run takes it"},
           {"path", Unit::kText, "Its file or folder"},
           {"files", Unit::kCount, "How many files it has"},
           {"loaded", Unit::kFlag, "Whether the other tables describe this one"},
           {"missing_ranks", Unit::kCount, "The ranks of its job that it has no file for"}}};
}

TableSchema files_schema() {
  return {"files",
          "The files that were loaded",
          {{"path", Unit::kText, "Where it is"},
           {"format", Unit::kText, "What its content is"},
           {"bytes", Unit::kBytes, "Its size as stored"},
           {"host", Unit::kText, "The machine that wrote it"},
           {"rank", Unit::kId, "Its rank in a distributed job"},
           {"events", Unit::kCount, "The file's own records"},
           {"framework", Unit::kText, "The framework that ran"},
           {"span_us", Unit::kMicroseconds, "From its first event to its last"},
           {"file", Unit::kId, "Its number, as a finding's evidence gives it"}}};
}

TableSchema devices_schema() {
  return {"devices",
          "The devices of those files",
          {{"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "The rank that used it"},
           {"device", Unit::kText, "CPU:0, GPU:0 or TPU:0"},
           {"model", Unit::kText, "Its product name"},
           {"busy_us", Unit::kMicroseconds,
            "When any of its streams worked; for a CPU, when any op ran"},
           {"busy_share", Unit::kShare, "That time as a share of the recording"},
           {"memory_bytes", Unit::kBytes, "Its memory"}}};
}

Result present_info(const Context& context) {
  Table runs{runs_schema()};
  for (const RunListing& run : context.runs) {
    runs.rows.push_back(
        {run.name, run.path, run.files, run.name == context.run.name, run.missing_ranks});
  }
  Table files{files_schema()};
  for (const Inventory::File& file : context.facts.get<Inventory>().files) {
    files.rows.push_back({file.source.path, file.source.format, file.source.bytes,
                          text_or_null(file.participant.host), file.participant.rank,
                          file.source.events, text_or_null(name_of(file.framework)), file.length,
                          file.number});
  }
  Table devices{devices_schema()};
  for (const auto& [key, totals] : context.facts.get<DeviceUse>().devices) {
    const auto& [participant, host, name] = key;
    devices.rows.push_back({text_or_null(host), participant.rank, name, text_or_null(totals.model),
                            totals.busy, totals.busy ? share(*totals.busy, totals.span) : Cell(),
                            totals.memory_bytes});
  }
  return {.tables = {std::move(runs), std::move(files), std::move(devices)},
          .layout = {run_heading(context),
                     TableView{"Runs",
                               "runs",
                               {{"run", "run"},
                                {"files", "files"},
                                {"missing_ranks", "missing ranks", kIfNotZero},
                                {"loaded", "loaded", kIfVaries},
                                {"path", "path"}}},
                     TableView{"Files",
                               "files",
                               {{"path", "path"},
                                {"format", "format"},
                                {"bytes", "size"},
                                {"events", "events"},
                                {"span_us", "span", kIfRoom},
                                {"rank", "rank"},
                                {"host", "host", kIfRoom}}},
                     TableView{"Devices",
                               "devices",
                               {{"host", "host", kIfVaries},
                                {"rank", "rank"},
                                {"device", "device"},
                                {"model", "model"},
                                {"memory_bytes", "memory", kIfRoom},
                                {"busy_us", "busy"},
                                {"busy_share", "share"},
                                {"busy_share", "", kAsBar}}}}};
}

}  // namespace

void DeviceUse::Totals::merge(const Totals& other) {
  model = std::max(model, other.model);
  memory_bytes = std::max(memory_bytes, other.memory_bytes);
  if (other.busy) busy = busy.value_or(WideDuration()) + *other.busy;
  span += other.span;
}

DeviceUse DeviceUse::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<IntervalSet> by_track(profile.tracks.size());
  parallel_for(by_track.size(), [&](size_t id) {
    const Track& track = profile.tracks[id];
    if (!track.on_host() && !track.on_device()) return;
    by_track[id] = covered_by(track, [&](EventIndex event) {
      const Label& label = profile.label_of(track, event);
      return track.has_self_time(label) && selection.in_steps(track, event) &&
             (track.on_host() ? selection.matches_op(label.op)
                              : selection.matches_work(track, event));
    });
  });
  std::vector<std::vector<IntervalSet>> by_device(profile.devices.size());
  for (size_t id = 0; id < by_track.size(); ++id) {
    const Track& track = profile.tracks[id];
    // A GPU's executor rows are a host's time, and no work of the GPU.
    if (by_track[id].empty() || track.on_host() != profile.devices[track.device].is_cpu()) continue;
    by_device[track.device].push_back(std::move(by_track[id]));
  }

  WideDuration span = profile.length;
  if (selection.request().filter.steps) {
    span = {};
    for (const Interval& window : selection.windows()) span += window.length();
  }
  const bool untraced = profile.drives_gpu && Inventory::of(selection).files.front().has_unused_gpu;
  DeviceUse use;
  for (std::uint32_t id = 0; id < profile.devices.size(); ++id) {
    if (!selection.has_device(id)) continue;
    const Device& device = profile.devices[id];
    Totals totals{device.model, device.memory_bytes, std::nullopt, span};
    if (!device.is_gpu() || !untraced)
      totals.busy = IntervalSet::unite(std::move(by_device[id])).length();
    use.devices[{Participant::of(profile), profile.host_of(device), device.name}].merge(totals);
  }
  return use;
}

Analysis info_analysis() {
  return {.name = "info",
          .summary = "What runs, files and devices are here?",
          .tables = {runs_schema(), files_schema(), devices_schema()},
          .needs = [](const Options&) { return needs<DeviceUse>(); },
          .present = present_info,
          .advisors = {no_gpu_events_advisor(), events_dropped_advisor()}};
}

}  // namespace opscope
