#include "timeline/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/parallel/parallel.h"
#include "base/text/text.h"

namespace opscope::timeline {
namespace {

Row row_for(const Strand& strand) {
  const Profile& profile = *strand.profile;
  const Track& track = strand.track();
  const Device& device = profile.devices[track.device];
  const std::string& process = profile.processes[track.process];
  Row row{.name = track.is_lane ? process : track.name,
          .role = track.role,
          .participant = profile.participant,
          .group = process,
          .group_is_device = !device.is_cpu()};
  if (track.is_lane || row.group_is_device) {
    row.group = trim(fmt::format("{} {}", device.task, device.name));
    if (!device.model.empty()) row.group += " · " + device.model;
  }
  if (track.is_lane) {
    const std::string_view name = before_first(row.name, " Compute");
    const size_t part = std::min(name.rfind("/stream:"), name.rfind("/memcpy"));
    row.name = std::string(part == std::string_view::npos ? name : name.substr(part + 1));
    if (track.on_host()) row.name = row.group_is_device ? "ops, as the host runs them" : "ops";
  }
  return row;
}

// The thread that marks the steps is the program's own, where people start to read.
bool marks_steps(const Strand& strand) {
  return std::ranges::any_of(strand.track().label, [&](LabelId label) {
    return strand.profile->labels[label].kind == Kind::kStepMarker;
  });
}

void sort_rows(std::vector<Row>& rows) {
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> group_events;
  for (const Row& row : rows) group_events[{row.participant, row.group}] += row.events;
  const auto rank = [](const Row& row) {
    if (row.is_derived() && row.role == Track::Role::kMirror) return -1;
    if (row.role == Track::Role::kStream || row.role == Track::Role::kCore) return 0;
    if (row.role != Track::Role::kThread) return 3;
    return row.marks_steps ? 1 : 2;
  };
  std::ranges::stable_sort(rows, [&](const Row& a, const Row& b) {
    if (a.participant != b.participant) return a.participant < b.participant;
    if (a.group_is_device != b.group_is_device) return a.group_is_device;
    if (a.group != b.group) {
      const std::uint32_t left = group_events.at({a.participant, a.group});
      const std::uint32_t right = group_events.at({b.participant, b.group});
      return a.group_is_device || left == right ? natural_less(a.group, b.group) : left > right;
    }
    // The busiest first: a pool's idle threads must not push the work off the screen.
    return std::pair(rank(a), b.events) < std::pair(rank(b), a.events);
  });
}

std::vector<Row> gather_rows(const Events& events) {
  using Key = std::tuple<std::uint32_t, std::string, std::string, Track::Role>;
  std::map<std::pair<const Profile*, Key>, std::uint32_t> namesakes;
  std::map<std::pair<Key, std::uint32_t>, size_t> known;
  std::vector<Row> rows;
  for (const Strand& strand : events.strands()) {
    if (strand.track().size() == 0) continue;
    Row row = row_for(strand);
    const Key key{row.participant, row.group, row.name, row.role};
    // Threads often share a name; the nth of each file is drawn as one.
    const std::uint32_t namesake = strand.track().is_lane ? 0 : namesakes[{strand.profile, key}]++;
    const auto [entry, is_new] = known.try_emplace({key, namesake}, rows.size());
    if (is_new) rows.push_back(std::move(row));
    rows[entry->second].strands.push_back(&strand);
    rows[entry->second].events += strand.track().size();
    rows[entry->second].marks_steps |= marks_steps(strand);
  }
  sort_rows(rows);
  return rows;
}

// `at(i)` gives the ith event's span and id, in the order that a Stacker takes.
template <class At>
std::vector<Level> stack_events(std::uint32_t count, bool nests, At at) {
  Stacker stacker(nests);
  std::vector<std::uint32_t> depths(count);
  std::vector<std::uint32_t> sizes;
  for (std::uint32_t i = 0; i < count; ++i) {
    depths[i] = stacker.place(at(i).first);
    if (depths[i] == sizes.size()) sizes.push_back(0);
    ++sizes[depths[i]];
  }
  std::vector<Level> levels(sizes.size());
  for (size_t depth = 0; depth < sizes.size(); ++depth) levels[depth].reserve(sizes[depth]);
  for (std::uint32_t i = 0; i < count; ++i) {
    const auto [span, id] = at(i);
    levels[depths[i]].append(span, id);
  }
  return levels;
}

std::vector<Level> levels_of(const Row& row) {
  const Strand& first = *row.strands.front();
  const Track& track = first.track();
  const bool nests = row.role != Track::Role::kStream && !track.is_lane;
  if (row.strands.size() == 1) {
    return stack_events(row.events, nests, [&](EventIndex i) {
      return std::pair(first.span(track.interval(i)), first.first + i);
    });
  }
  std::vector<std::pair<Span, EventId>> all;
  all.reserve(row.events);
  for (const Strand* strand : row.strands) {
    for (EventIndex i = 0; i < strand->track().size(); ++i) {
      all.emplace_back(strand->span(strand->track().interval(i)), strand->first + i);
    }
  }
  std::ranges::sort(all, {}, [](const auto& event) {
    return std::tuple(event.first.start, -event.first.end, event.second);
  });
  return stack_events(row.events, nests, [&](std::uint32_t i) { return all[i]; });
}

// Those with few events beside their host's busiest thread, and little time in them.
void mark_quiet_threads(std::vector<Row>& rows, const std::vector<Level>& levels) {
  constexpr std::uint32_t kFewerBy = 100;
  constexpr double kLittleTime = 0.05;
  std::map<std::uint32_t, std::uint32_t> busiest;
  for (const Row& row : rows) {
    if (row.role == Track::Role::kThread)
      busiest[row.participant] = std::max(busiest[row.participant], row.events);
  }
  for (Row& row : rows) {
    if (row.role != Track::Role::kThread || row.marks_steps ||
        row.events > busiest[row.participant] / kFewerBy)
      continue;
    const Span whole{row.strands.front()->to_us({}),
                     row.strands.back()->to_us(row.strands.back()->profile->length)};
    row.is_quiet = levels[row.first_level].busy_us(whole) < kLittleTime * whole.length();
  }
}

std::vector<Host> hosts_of(std::span<const Profile> profiles) {
  std::map<std::uint32_t, Host> hosts;
  for (const Profile& profile : profiles) {
    Host& host = hosts.try_emplace(profile.participant, Host{.first_file = profile.file_number})
                     .first->second;
    host.participant = profile.participant;
    host.name = profile.host;
    if (profile.rank) {
      host.name =
          fmt::format("rank {}{}{}", *profile.rank, host.name.empty() ? "" : " · ", host.name);
    }
    if (host.name.empty()) host.name = fmt::format("host {}", profile.participant);
    host.span.end = std::max(host.span.end, span_of(profile, {{}, profile.length}).end);
    for (const Step& step : profile.steps) {
      host.steps.push_back({step.number, span_of(profile, step.time)});
    }
  }
  std::vector<Host> all;
  all.reserve(hosts.size());
  for (auto& [participant, host] : hosts) all.push_back(std::move(host));
  return all;
}

}  // namespace

Timeline::Timeline(std::span<const Profile> profiles, std::span<const Profile> derived)
    : events_(profiles, derived),
      hosts_(hosts_of(profiles)),
      rows_(gather_rows(events_)),
      row_of_strand_(events_.strands().size(), kNone),
      counters_(counters_of(profiles)) {
  std::vector<size_t> largest_first(rows_.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater(), [&](size_t row) { return rows_[row].events; });
  std::vector<std::vector<Level>> by_row(rows_.size());
  parallel_for(rows_.size(),
               [&](size_t i) { by_row[largest_first[i]] = levels_of(rows_[largest_first[i]]); });

  for (std::uint32_t i = 0; i < rows_.size(); ++i) {
    rows_[i].first_level = static_cast<std::uint32_t>(levels_.size());
    rows_[i].levels = static_cast<std::uint32_t>(by_row[i].size());
    std::ranges::move(by_row[i], std::back_inserter(levels_));
    for (const Strand* strand : rows_[i].strands) row_of_strand_[events_.index_of(*strand)] = i;
  }
  mark_quiet_threads(rows_, levels_);
  for (const Host& host : hosts_) span_.end = std::max(span_.end, host.span.end);
  // What is drawn and not counted can lie outside its profile's own span.
  for (const Level& level : levels_) {
    span_.start = std::min(span_.start, level.start(0));
    span_.end = std::max(span_.end, events_[level.id(level.size() - 1)].span().end);
  }
  for (const NamedCounter& counter : counters_) {
    span_.start = std::min(span_.start, counter.values.span().start);
    span_.end = std::max(span_.end, counter.values.span().end);
  }
}

std::pair<std::uint32_t, std::uint32_t> Timeline::place_of(EventId id) const {
  const Event event = events_[id];
  const Row& row = rows_[row_of_strand_[events_.index_of(*event.strand)]];
  const double start = event.span().start;
  for (std::uint32_t level = row.first_level; level < row.first_level + row.levels; ++level) {
    for (auto [at, last] = levels_[level].within({start, start}); at < last; ++at) {
      if (levels_[level].id(at) == id) return {level, at};
    }
  }
  return {row.first_level, 0};
}

std::vector<double> Timeline::activity(bool of_devices, size_t buckets) const {
  // Deeper levels hold little, and a broken file can have any number of them.
  constexpr std::uint32_t kDeepest = 32;
  std::vector<double> amounts(buckets);
  const double width = span_.length() / static_cast<double>(buckets);
  for (const Row& row : rows_) {
    const Track& track = row.strands.front()->track();
    if (width <= 0 || !(of_devices ? track.on_device() : track.on_host())) continue;
    const auto levels = std::span(levels_).subspan(row.first_level, std::min(row.levels, kDeepest));
    for (size_t i = 0; i < buckets; ++i) {
      const double start = span_.start + (width * static_cast<double>(i));
      if (of_devices) {
        amounts[i] = std::max(amounts[i], levels.front().busy_us({start, start + width}) / width);
        continue;
      }
      for (const Level& level : levels) {
        const auto [first, last] = level.within({start, start + width});
        amounts[i] += last - first;
      }
    }
  }
  const double most = std::max(std::ranges::max(amounts), 1.0);
  // The root keeps one burst from flattening the rest.
  for (double& amount : amounts) amount = of_devices ? amount / most : std::sqrt(amount / most);
  return amounts;
}

}  // namespace opscope::timeline
