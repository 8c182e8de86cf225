#include "import/runs/captures.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>

#include "base/text/text.h"
#include "import/reader.h"
#include "import/runs/file_names.h"

namespace opscope {
namespace {

constexpr std::int64_t kSecondNs = 1'000'000'000;
// More than the clocks of a job's hosts differ, and less than it takes to start the job again.
constexpr std::int64_t kClockSlackNs = 10 * kSecondNs;

bool comes_from_xspace(const Candidate& file) {
  return file.detection.format == Format::kXSpace || file.detection.is_from_xspace;
}

bool holds_session_runs(const Candidate& file) {
  return file.detection.is_timeline || reader_of(file.detection.format)->holds_session_runs;
}

// TensorFlow and JAX write the same events again as JSON, and JAX a third time for Perfetto.
std::vector<const Candidate*> without_twins(const std::vector<Candidate>& files) {
  std::set<std::pair<std::string_view, std::string>> xspaces;
  std::set<std::string_view> folders_with_original;
  const auto is_for_perfetto = [](const Candidate& file) {
    return name_in(file.source.path).starts_with("perfetto_trace.json");
  };
  for (const Candidate& file : files) {
    const std::string_view folder = folder_of(file.source.path);
    if (file.detection.format == Format::kXSpace)
      xspaces.emplace(folder, host_in_name(file.source.path));
    if (comes_from_xspace(file) && !is_for_perfetto(file)) folders_with_original.insert(folder);
  }
  std::vector<const Candidate*> kept;
  std::set<std::string_view> paths;
  for (const Candidate& file : files) paths.insert(file.source.path);
  for (const Candidate& file : files) {
    const std::string_view path = file.source.path;
    const std::string host = host_in_name(path);
    const bool repeats_xspace =
        file.detection.format == Format::kTraceJson &&
        (is_for_perfetto(file) ? folders_with_original.contains(folder_of(path))
                               : !host.empty() && xspaces.contains({folder_of(path), host}));
    // `gunzip -k` leaves both.
    const bool repeats_unpacked = (path.ends_with(".gz") || path.ends_with(".zst")) &&
                                  paths.contains(path.substr(0, path.rfind('.')));
    if (!repeats_xspace && !repeats_unpacked) kept.push_back(&file);
  }
  return kept;
}

std::optional<std::int64_t> rank_of(const Candidate& file) {
  if (file.stated.rank) return file.stated.rank;
  const std::optional<std::int64_t> rank = rank_in_name(name_in(file.source.path));
  return rank ? rank : rank_in_name(name_in(folder_of(file.source.path)));
}

// What the files of one step each have in common.
std::string series_name(const Candidate& file) {
  static const RE2 kLastNumber(R"(\d+(\D*)$)");
  static const RE2 kStepNumber(R"((?i)((?:step|iter)[a-z]*[-_=]?)\d+)");
  if (comes_from_xspace(file)) return file.source.path;
  std::string name(name_in(file.source.path));
  if (!RE2::Replace(&name, kStepNumber, "\\1*") && holds_session_runs(file)) {
    RE2::Replace(&name, kLastNumber, "*\\1");
  }
  return fmt::format("{}/{}\n{} {} {} {}", folder_of(file.source.path), name,
                     reader_of(file.detection.format)->name, file.detection.lacks_events,
                     rank_of(file).value_or(-1), file.stated.world_size.value_or(0));
}

std::vector<Member> members_among(const std::vector<Candidate>& files) {
  std::map<std::string, Member> by_series;
  for (const Candidate* file : without_twins(files)) {
    Member& member = by_series[series_name(*file)];
    member.files.push_back(file);
    member.rank = rank_of(*file);
    member.recorded_ns =
        std::max(member.recorded_ns,
                 date_in_name(file->source.path).value_or(file->source.status.modified_ns));
    if (const std::optional<ClockSpan> time = file->stated.time) {
      const ClockSpan earlier = member.time.value_or(*time);
      member.time = {std::min(earlier.start, time->start), std::max(earlier.end, time->end)};
    }
  }
  std::vector<Member> members;
  for (auto& [series, member] : by_series) {
    std::ranges::sort(member.files, natural_less,
                      [](const Candidate* file) { return file->source.path; });
    members.push_back(std::move(member));
  }
  return members;
}

// The folders that are each one rank's own, as "rank3" is. "lora_rank_8" with ranks 0 to 7 is not.
std::set<std::string_view> rank_folders(const std::vector<Member>& members) {
  std::map<std::string_view, bool> fits;
  for (const Member& member : members) {
    if (!member.rank) continue;
    const std::string_view folder = folder_of(member.first().source.path);
    fits.try_emplace(folder, true).first->second &= rank_in_name(name_in(folder)) == member.rank;
  }
  std::set<std::string_view> folders;
  for (const auto& [folder, is_own] : fits) {
    if (is_own) folders.insert(folder);
  }
  return folders;
}

// Only members with equal keys can be of one job. Empty for one that stands alone.
std::string job_key(const Member& member, const std::set<std::string_view>& own_folders) {
  static const RE2 kNumber(R"(\d+)");
  const Candidate& file = member.first();
  std::string folder(folder_of(file.source.path));
  if (comes_from_xspace(file)) {
    const bool has_peers = is_capture_folder(folder) || !file.stated.host.empty() ||
                           !host_in_name(file.source.path).empty();
    return has_peers ? folder + "\nxspace" : "";
  }
  if (!member.rank) return "";
  if (own_folders.contains(folder)) {
    std::string name(name_in(folder));
    RE2::GlobalReplace(&name, kNumber, "*");
    folder = fmt::format("{}/{}", folder_of(folder), name);
  }
  return fmt::format("{}\n{} {} {}", folder, reader_of(file.detection.format)->name,
                     file.detection.lacks_events, file.stated.world_size.value_or(0));
}

// A job numbers its ranks from zero up. "rank_8" and "rank_64" are the settings of two experiments.
bool are_ranks(const std::vector<Member>& members) {
  std::set<std::int64_t> numbers;
  for (const Member& member : members) {
    if (member.first().stated.rank || comes_from_xspace(member.first())) return true;
    numbers.insert(member.rank.value_or(0));
  }
  return *numbers.begin() == 0 && *numbers.rbegin() < 2 * std::ssize(numbers);
}

// A capture has each host or rank once.
std::string identity_of(const Member& member) {
  const Candidate& file = member.first();
  std::string rank = member.rank ? fmt::format("rank {}", *member.rank) : "";
  if (!comes_from_xspace(file)) return rank;
  return (file.stated.host.empty() ? file.source.path : file.stated.host) + "\n" + rank;
}

// But several processes of one host write into a capture's folder, if they ran at once. Those
// of `record --cuda`, which are named by their ids, may also follow each other, as after an exec.
bool ran_side_by_side(const Member& a, const Member& b) {
  static const RE2 kProcess(R"(\.pid\d+)");
  const Candidate& file = a.first();
  const bool is_process = RE2::PartialMatch(name_in(file.source.path), kProcess);
  return comes_from_xspace(file) && is_capture_folder(folder_of(file.source.path)) &&
         (is_process || !a.time || !b.time || a.time->gap_to(*b.time) <= 0);
}

bool ran_at_once(const Member& a, const Member& b) {
  if (!a.time || !b.time || a.time->gap_to(*b.time) <= kClockSlackNs) return true;
  // Another host's clock can be far off. Then the disk's has the last word.
  const Candidate& left = a.first();
  const Candidate& right = b.first();
  return !left.stated.host.empty() && !right.stated.host.empty() &&
         left.stated.host != right.stated.host &&
         std::abs(left.source.status.modified_ns - right.source.status.modified_ns) <= kSecondNs;
}

// Parts one job's members into captures. Neighbours in time join, the nearest first, unless that
// would give a capture one host or rank twice.
class CaptureSorter {
 public:
  explicit CaptureSorter(std::vector<Member> members) {
    const bool all_timed =
        std::ranges::all_of(members, [](const Member& member) { return member.time.has_value(); });
    // Files' own times are rough: a copy gives them all nearly the same one.
    const auto when = [&](const Member& member) {
      return all_timed ? member.time->start : member.recorded_ns / kSecondNs;
    };
    std::ranges::stable_sort(members, natural_less,
                             [](const Member& member) { return member.first().source.path; });
    std::ranges::stable_sort(members, {}, when);
    std::map<std::string, int> seen;
    for (Member& member : members) {
      const std::int64_t time = when(member);
      const int turn = seen[identity_of(member)]++;
      entries_.push_back({time, turn, std::move(member)});
    }
    std::ranges::stable_sort(entries_, {},
                             [](const Entry& entry) { return std::pair(entry.when, entry.turn); });
  }

  void add_captures(std::vector<std::vector<Member>>& captures) {
    for (size_t i = 0; i < entries_.size(); ++i) {
      groups_[i] = {{identity_of(entries_[i].member), &entries_[i].member}};
    }
    std::vector<size_t> seams(entries_.size() - 1);
    std::iota(seams.begin(), seams.end(), 1);
    std::ranges::stable_sort(seams, {}, [&](size_t i) {
      return std::pair(entries_[i].when - entries_[i - 1].when,
                       entries_[i].turn != entries_[i - 1].turn);
    });
    for (const size_t seam : seams) join_at(seam);
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (groups_.contains(i)) captures.emplace_back();
      captures.back().push_back(std::move(entries_[i].member));
    }
  }

 private:
  struct Entry {
    std::int64_t when = 0;
    int turn = 0;  // Among those of its host or rank.
    Member member;
  };
  using ByIdentity = std::map<std::string, const Member*>;

  void join_at(size_t seam) {
    if (!ran_at_once(entries_[seam - 1].member, entries_[seam].member)) return;
    const auto later = groups_.find(seam);
    ByIdentity* larger = &std::prev(later)->second;
    ByIdentity* smaller = &later->second;
    if (larger->size() < smaller->size()) std::swap(larger, smaller);
    for (const auto& [identity, member] : *smaller) {
      const auto same = larger->find(identity);
      if (same != larger->end() && !ran_side_by_side(*member, *same->second)) return;
    }
    larger->merge(*smaller);
    std::prev(later)->second.swap(*larger);
    groups_.erase(later);
  }

  std::vector<Entry> entries_;           // In time order.
  std::map<size_t, ByIdentity> groups_;  // By their first entry.
};

}  // namespace

std::vector<std::vector<Member>> find_captures(const std::vector<Candidate>& files) {
  std::vector<Member> members = members_among(files);
  const std::set<std::string_view> own_folders = rank_folders(members);
  std::map<std::string, std::vector<Member>> jobs;
  for (Member& member : members) {
    const std::string key = job_key(member, own_folders);
    jobs[key].push_back(std::move(member));
  }
  std::vector<std::vector<Member>> captures;
  for (auto& [key, job] : jobs) {
    if (!key.empty() && are_ranks(job)) {
      CaptureSorter(std::move(job)).add_captures(captures);
      continue;
    }
    for (Member& member : job) captures.push_back({std::move(member)});
  }
  return captures;
}

}  // namespace opscope
