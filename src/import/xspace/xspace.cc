#include "import/xspace/xspace.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/median.h"
#include "base/parallel/parallel.h"
#include "base/text/unicode.h"
#include "import/names/own_track.h"
#include "import/xspace/arguments.h"
#include "import/xspace/events.h"

namespace opscope {
namespace xspace {
namespace {

constexpr int kPlanes = 1;
constexpr int kErrors = 2;
constexpr int kWarnings = 3;
constexpr int kHostNames = 4;
constexpr int kPlaneName = 2;

constexpr std::string_view kEnvironment = "Task Environment";

using PlaneStats = std::map<std::string_view, std::string>;

PlaneStats stats_of(const Plane& plane) {
  PlaneStats stats;
  for (WireReader reader(plane.message()); reader.next(kPlaneStats);) {
    const Stat stat = parse_stat(reader.bytes());
    stats[plane.stat_name(stat.id)] = plane.text_of(stat);
  }
  return stats;
}

void describe_device(PlaneStats stats, Device& device) {
  device.compute_major = parse_number<int>(stats["compute_cap_major"]);
  device.compute_minor = parse_number<int>(stats["compute_cap_minor"]);
  device.cores = parse_number<std::int64_t>(stats["core_count"]);
  device.clock_khz = parse_number<std::int64_t>(stats["clock_rate"]);
  device.memory_bytes = parse_number<std::int64_t>(stats["memory_size"]);
  device.memory_bytes_per_second = parse_number<double>(stats["memory_bandwidth"]);
  if (const auto rate = parse_number<double>(stats["peak_hbm_bw_gigabytes_per_second"])) {
    device.memory_bytes_per_second = *rate * 1e9;
  }
  if (const auto rate = parse_number<double>(stats["peak_teraflops_per_second"])) {
    device.peak_flops = *rate * 1e12;
  }
  device.model = to_valid_utf8(stats[device.is_gpu() ? "gpu_device_name" : "device_type_string"]);
  if (device.model.starts_with("gfx")) device.model = fmt::format("AMD GPU ({})", device.model);
  // Older files give no product name, only the architecture.
  if (device.model.empty() && device.compute_major && device.compute_minor) {
    device.model =
        stats["device_vendor"] == "AMD"
            ? fmt::format("AMD GPU (gfx {}.{})", *device.compute_major, *device.compute_minor)
            : fmt::format("NVIDIA GPU (compute {}.{})", *device.compute_major,
                          *device.compute_minor);
  }
}

// One process's planes, of a file into which several XSpaces may have been joined.
struct Space {
  std::vector<std::string_view> planes;
  std::string_view host;
};

// Joined end to end, each has its host's name after its planes. Merged as messages, the names all
// come last, and a plane's name comes again.
std::vector<Space> spaces_in(std::string_view file) {
  constexpr size_t kMostSpaces = 1024;
  std::vector<Space> spaces(1);
  std::set<std::string_view> names;
  std::vector<std::string_view> hosts;
  size_t host_planes = 0;
  for (WireReader reader(file); reader.next();) {
    if (reader.key() == bytes_field(kHostNames)) hosts.push_back(reader.bytes());
    if (reader.key() != bytes_field(kPlanes)) continue;
    const std::string_view name = bytes_in(reader.bytes(), kPlaneName);
    if (names.contains(name) || (!names.empty() && hosts.size() >= spaces.size())) {
      spaces.emplace_back();
      names.clear();
    }
    names.insert(name);
    host_planes += name == "/host:CPU" ? 1 : 0;
    spaces.back().planes.push_back(reader.bytes());
  }
  if (host_planes != spaces.size() || spaces.size() > kMostSpaces) return {};
  for (size_t i = 0; i < std::min(hosts.size(), spaces.size()); ++i) spaces[i].host = hosts[i];
  return spaces;
}

class SpaceReader {
 public:
  SpaceReader(const Bytes& file, Reading& reading)
      : file_(file), reading_(reading), trace_me_(reading.builder) {}

  void read() {
    read_planes();
    std::vector<Line*> lines;
    for (const auto& plane : planes_) {
      for (Line& line : plane->lines()) lines.push_back(&line);
    }
    std::ranges::stable_sort(lines, std::greater(),
                             [](Line* line) { return line->message.size(); });
    parallel_for(lines.size(), [&](size_t i) { read_line_header(*lines[i]); });
    align_own_plane();
    choose_origin(lines);
    for (const auto& plane : planes_) add_plane(plane);
    decode_timelines();
    trace_me_.finish();
    if (reading_.faults.truncated.count == 0 && lacks_planes()) {
      reading_.profile().warnings.push_back(
          {"truncated",
           fmt::format(
               "it ends before {}: the file is cut short, as when its writer is killed or "
               "a copy is interrupted.",
               has_plane("/host:CPU") ? "the work of the GPU that it drives" : "the host's work")});
    }
  }

 private:
  std::uint64_t offset_of(const char* place) const {
    return static_cast<std::uint64_t>(place - file_.view().data());
  }

  bool has_plane(std::string_view prefix) const {
    return std::ranges::any_of(
        planes_, [&](const auto& plane) { return plane->name().starts_with(prefix); });
  }

  // A file that is cut between two planes is valid protobuf. Writers end with the host's name or
  // with the environment; the oldest do neither, so the planes that are there have to tell.
  bool lacks_planes() const {
    if (!reading_.profile().host.empty() || has_plane(kEnvironment)) return false;
    return !has_plane("/host:CPU") || (trace_me_.drives_gpu() && !has_plane("/device:"));
  }

  void read_planes() {
    const std::vector<Space> spaces = spaces_in(file_.view());
    const Space* own =
        reading_.part && *reading_.part < spaces.size() ? &spaces[*reading_.part] : nullptr;
    WireReader reader(file_.view());
    while (reader.next()) {
      if (reader.key() == bytes_field(kPlanes)) {
        if (own != nullptr && (reader.bytes().data() < own->planes.front().data() ||
                               reader.bytes().data() > own->planes.back().data())) {
          continue;
        }
        planes_.push_back(std::make_shared<Plane>(reader.bytes()));
        const char* const damage = planes_.back()->damage();
        if (damage != nullptr && !reader.damaged()) reading_.faults.damaged.add(offset_of(damage));
      } else if (reader.key() == bytes_field(kErrors) || reader.key() == bytes_field(kWarnings)) {
        reading_.add_producer_note(reader.bytes());
      }
    }
    if (reader.damaged()) {
      const bool ends_in_field = reader.bytes().end() == file_.view().end();
      reading_.faults.truncated.add(ends_in_field ? file_.size() : offset_of(reader.field_start()));
    }
    std::string& host = reading_.profile().host;
    host = own == nullptr ? xspace_host(file_.view()) : to_valid_utf8(own->host);
    if (own != nullptr && std::ranges::count(spaces, own->host, &Space::host) > 1) {
      host += fmt::format("{}process{}", host.empty() ? "" : ".", *reading_.part);
    }
    if (own == nullptr && spaces.size() > 1) {
      reading_.profile().warnings.push_back(
          {"merged-hosts",
           "it joins several processes, whose steps and devices are mixed here. "
           "Unpack it, and they are read apart."});
    }
  }

  // `record` counts its own track from 1970, whatever the framework does.
  void align_own_plane() {
    const auto named = [&](std::string_view name) {
      return std::ranges::find(planes_, name, [](const auto& plane) { return plane->name(); });
    };
    const auto own = named(kOwnPlane);
    const auto host = named("/host:CPU");
    const auto environment = named(kEnvironment);
    if (own == planes_.end() || host == planes_.end() || environment == planes_.end() ||
        (*host)->lines().empty())
      return;
    const auto started_ns =
        parse_number<std::int64_t>(stats_of(**environment)["profile_start_time"]).value_or(0);
    if (started_ns <= 0 || (*host)->lines().front().timestamp_ns >= started_ns / 2) return;
    for (Line& line : (*own)->lines())
      line.timestamp_ns = std::max<std::int64_t>(line.timestamp_ns, 0) - started_ns;
  }

  // Lines count from the start of profiling, or from 1970. The median survives a garbled one.
  void choose_origin(const std::vector<Line*>& lines) {
    std::vector<std::int64_t> starts;
    for (const Line* line : lines) {
      if (line->events > 0) starts.push_back(line->timestamp_ns);
    }
    if (starts.empty()) return;
    origin_ns_ = upper_median_of(std::move(starts));
    reading_.profile().origin = WideDuration(Int128{origin_ns_} * 1000);
  }

  void read_plane_stats(const Plane& plane) {
    PlaneStats stats = stats_of(plane);
    const auto started_ns = parse_number<std::int64_t>(stats["profile_start_time"]);
    if (started_ns && origin_ns_ < *started_ns / 2) {
      reading_.profile().origin += WideDuration(Int128{*started_ns} * 1000);
    }
    if (stats.contains("jax_version")) reading_.profile().framework = Framework::kJax;
    // `record --cuda` writes this for a server that handles several requests at once.
    if (const auto at_once = parse_number<std::int64_t>(stats["steps_at_once"])) {
      reading_.profile().warnings.push_back(
          {"overlapping-steps",
           fmt::format(
               "up to {} of the ranges that mark steps ran at once. A step is then the time "
               "from one's end to the next one's end, so its average is the cost of one "
               "in throughput, and not its latency.",
               *at_once)});
    }
    const std::string device = device_of_plane(plane.name());
    if (!device.empty() && !device.starts_with("CPU")) {
      const std::uint32_t id = reading_.builder.device(device);
      describe_device(std::move(stats), reading_.profile().devices[id]);
    }
  }

  void collect_hlo_modules(const Plane& plane) {
    for (const EventMetadata& metadata : plane.event_metadata()) {
      for (WireReader reader(metadata.message); reader.next(kMetadataStats);) {
        const Stat stat = parse_stat(reader.bytes());
        if (!equals_any(plane.stat_name(stat.id), {"Hlo Proto", "hlo_proto"})) continue;
        const std::optional<std::uint64_t> in_name =
            parse_id(before_first(after_last(metadata.name, "("), ")"));
        trace_me_.hlo_modules().add(in_name.value_or(metadata.id), metadata.name, stat.bytes);
      }
    }
  }

  void add_plane(const std::shared_ptr<Plane>& plane) {
    read_plane_stats(*plane);
    if (plane->name() == "/host:metadata") collect_hlo_modules(*plane);
    ProfileBuilder& builder = reading_.builder;
    const std::string device = device_of_plane(plane->name());
    const auto decoder = reading_.details ? stat_decoder(file_, plane) : nullptr;
    PlainMeanings& meanings = plain_meanings_.emplace_back(2 * plane->event_metadata().size());
    std::map<std::pair<std::uint64_t, std::string_view>, size_t> timeline_of;
    for (const Line& line : plane->lines()) {
      if (line.events == 0) continue;
      const auto [entry, is_new] = timeline_of.try_emplace({line.id, line.name}, timelines_.size());
      if (is_new) {
        const auto [type, role] =
            place_line(plane->name(), static_cast<std::uint32_t>(line.id), line.name);
        const TrackId track = builder.add_track(
            builder.process(plane->name()), builder.device(device.empty() ? "CPU:0" : device),
            line.name.empty() ? std::to_string(line.id) : std::string(line.name), role);
        builder.track(track).decoder = decoder;
        timelines_.push_back(
            {.plane = plane.get(), .plain_meanings = &meanings, .type = type, .track = track});
      }
      timelines_[entry->second].lines.push_back(&line);
    }
  }

  void decode_timelines() {
    std::vector<Timeline*> largest_first;
    largest_first.reserve(timelines_.size());
    for (Timeline& timeline : timelines_) largest_first.push_back(&timeline);
    std::ranges::stable_sort(largest_first, std::greater(), [](const Timeline* timeline) {
      return timeline->lines.front()->message.size();
    });
    const Decoding decoding{file_.view(), origin_ns_, reading_, trace_me_};
    parallel_for(largest_first.size(),
                 [&](size_t i) { decode_timeline(decoding, *largest_first[i]); });

    Profile& profile = reading_.profile();
    std::vector<AllocatorEvents> allocations;
    for (Timeline& timeline : timelines_) {
      profile.file.events += timeline.records;
      reading_.faults.merge(timeline.faults);
      allocations.push_back({timeline.plane, timeline.track, std::move(timeline.allocations)});
      if (timeline.async_events.size() == 0) continue;
      const Track& thread = profile.tracks[timeline.track];
      Track& async = timeline.async_events;
      async.process = thread.process;
      async.device = thread.device;
      async.name = thread.name + " (async)";
      async.role = Track::Role::kAsync;
      async.decoder = thread.decoder;
      profile.tracks.push_back(std::move(async));
    }
    add_allocations(allocations, reading_.builder);
    if (reading_.memory) trace_me_.hlo_modules().add_programs(reading_.builder);
  }

  const Bytes& file_;
  Reading& reading_;
  TraceMeEvents trace_me_;
  std::vector<std::shared_ptr<Plane>> planes_;
  std::deque<PlainMeanings> plain_meanings_;
  std::vector<Timeline> timelines_;
  std::int64_t origin_ns_ = 0;
};

}  // namespace
}  // namespace xspace

void read_xspace(const Bytes& file, Reading& reading) { xspace::SpaceReader(file, reading).read(); }

std::uint32_t count_joined_xspaces(std::string_view file) {
  return static_cast<std::uint32_t>(xspace::spaces_in(file).size());
}

std::string xspace_host(std::string_view file) {
  return to_valid_utf8(bytes_in(file, xspace::kHostNames));
}

std::pair<std::int64_t, std::int64_t> xspace_start_and_stop(std::string_view tail) {
  // The environment is the last plane, and has no id, so it starts with its name's key and length.
  const size_t name = tail.rfind(xspace::kEnvironment);
  if (name == std::string_view::npos || name < 2) return {};
  xspace::PlaneStats stats = xspace::stats_of(xspace::Plane(tail.substr(name - 2)));
  return {parse_number<std::int64_t>(stats["profile_start_time"]).value_or(0),
          parse_number<std::int64_t>(stats["profile_stop_time"]).value_or(0)};
}

}  // namespace opscope
