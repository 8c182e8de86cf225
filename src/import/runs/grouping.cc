#include "import/runs/grouping.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/runs/captures.h"
#include "import/runs/file_names.h"

namespace opscope {
namespace {

// The unreadable profiles of each folder.
using Failures = std::multimap<std::string_view, const Candidate*>;

// Whether a file that cannot be read may be one that the run lacks.
bool may_belong(const Run& run, const Candidate& failed) {
  const std::string& path = failed.source.path;
  const std::string& first = run.files.front().source.path;
  if (run.world_size) return run.missing_ranks() > 0;
  if (folder_of(path) != folder_of(first))
    return rank_in_name(name_in(folder_of(first))).has_value();
  if (is_capture_folder(folder_of(path))) return true;
  if (run.files.front().format == Format::kXSpace) return contains(name_in(path), ".xplane.");
  return rank_in_name(name_in(path)) && rank_in_name(name_in(first));
}

std::vector<const Candidate*> failures_of(const Run& run, const Failures& failures) {
  const std::string_view folder = folder_of(run.files.front().source.path);
  const auto [first, last] =
      failures.equal_range(rank_in_name(name_in(folder)) ? folder_of(folder) : folder);
  std::vector<const Candidate*> own;
  for (auto at = first; at != last; ++at) {
    if (may_belong(run, *at->second)) own.push_back(at->second);
  }
  return own;
}

// "1, 4-7", of the ranks below the world's size that no file has.
std::string list_missing_ranks(const Run& run) {
  std::set<std::int64_t> present{*run.world_size};
  for (const RunFile& file : run.files)
    present.insert(std::min(file.rank.value_or(0), *run.world_size));
  std::vector<std::string> gaps;
  for (std::int64_t next = 0; const std::int64_t rank : present) {
    if (rank > next) {
      gaps.push_back(rank == next + 1 ? fmt::format("{}", next)
                                      : fmt::format("{}-{}", next, rank - 1));
    }
    if (rank < *run.world_size) next = rank + 1;
  }
  return join(gaps, ", ");
}

// A file that holds several hosts, ranks or processes is read once for each.
void part_by_host(std::uint32_t hosts, std::vector<RunFile>& files) {
  if (hosts < 2) return;
  RunFile whole = std::move(files.back());
  files.pop_back();
  whole.host.clear();
  whole.rank.reset();
  for (whole.part = 0; *whole.part < hosts; ++*whole.part, ++whole.participant)
    files.push_back(whole);
}

// With no files if a host or rank has finished none yet.
Run make_run(std::vector<Member> members) {
  std::ranges::sort(members, [](const Member& a, const Member& b) {
    return a.rank != b.rank ? a.rank < b.rank
                            : natural_less(a.first().source.path, b.first().source.path);
  });
  std::map<std::string, int> files_of_host;
  for (const Member& member : members) ++files_of_host[member.first().stated.host];
  Run run{.world_size = members.front().first().stated.world_size};
  std::set<Warning> warnings;
  for (Member& member : members) {
    const std::uint32_t participant = run.files.empty() ? 0 : run.files.back().participant + 1;
    if (std::erase_if(member.files, std::mem_fn(&Candidate::is_unfinished)); member.files.empty()) {
      return {};
    }
    run.recorded_ns = std::max(run.recorded_ns, member.recorded_ns);
    if (member.time) run.time = member.time;
    for (const Candidate* file : member.files) {
      const std::string& host = file->stated.host;
      const bool names_its_host =
          file->detection.format == Format::kXSpace && !host.empty() && files_of_host[host] == 1;
      run.files.push_back(
          {.source = file->source,
           .format = file->detection.format,
           .is_timeline = file->detection.is_timeline,
           .lacks_events = file->detection.lacks_events,
           .host = names_its_host ? host : host_in_name(file->source.path),
           .rank = file->stated.rank || members.size() > 1 ? member.rank : std::nullopt,
           .participant = participant});
      warnings.insert(file->warnings.begin(), file->warnings.end());
    }
    if (member.files.size() == 1 && !run.files.back().is_timeline) {
      part_by_host(member.first().stated.merged_hosts, run.files);
    }
  }
  run.warnings.assign(warnings.begin(), warnings.end());
  if (run.missing_ranks() > 0) {
    run.warnings.push_back(
        {"missing-ranks",
         fmt::format("This capture has {} of the job's {}, and its figures are of those alone. "
                     "Missing: {}.",
                     format_count(run.participants()), count_of(*run.world_size, "rank"),
                     list_missing_ranks(run)),
         run.missing_ranks()});
  }
  return run;
}

// A run is shown as its folder, or as its first file where the folder has others of its kind.
void place_runs(std::vector<Run>& runs, const Survey& survey) {
  std::map<std::pair<std::string, bool>, int> runs_in;
  for (Run& run : runs) {
    run.path = folder_of(run.files.front().source.path);
    if (folder_of(run.files.back().source.path) != run.path) {
      run.path = std::string(folder_of(run.path));
    }
    ++runs_in[{run.path, run.lacks_events()}];
  }
  for (Run& run : runs) {
    if (survey.is_single_file || runs_in[{run.path, run.lacks_events()}] > 1) {
      run.path = run.files.front().source.path;
    }
  }
}

// Links hold names, so what arrives later must not change one. A run is named after its first
// file, but NAME/trace.json and the first in plugins/profile/NAME are NAME.
void name_runs(std::vector<Run>& runs, const Survey& survey) {
  constexpr std::string_view kCaptures = "plugins/profile/";
  const auto below_root = [&](std::string_view path) {
    const bool is_below = !survey.is_single_file && path.starts_with(survey.path + "/");
    return to_valid_utf8(is_below ? path.substr(survey.path.size() + 1) : name_in(path));
  };
  std::set<std::string> taken;
  for (Run& run : runs) {
    const std::string name = run.name = below_root(run.files.front().source.path);
    for (int copy = 2; !taken.insert(run.name).second; ++copy) {
      run.name = fmt::format("{} ({})", name, copy);
    }
  }
  std::vector<Run*> oldest_first;
  for (Run& run : runs) oldest_first.push_back(&run);
  std::ranges::stable_sort(oldest_first, {}, [](const Run* run) {
    return std::tuple(run->lacks_events(), run->recorded_ns, run->started_ns());
  });
  for (Run* run : oldest_first) {
    const std::string_view folder = folder_of(run->files.front().source.path);
    const bool is_nameless =
        after_last(run->name, "/").starts_with("trace.json") && contains(run->name, "/");
    if (survey.is_single_file || !(is_nameless || is_capture_folder(folder))) continue;
    std::string name = below_root(folder);
    if (const size_t at = name.rfind(kCaptures); at != std::string::npos) {
      name.erase(at, kCaptures.size());
    }
    if (taken.insert(name).second) run->name = std::move(name);
  }
}

// A server's front end, or a merged copy, is written last, and would pass for the newest run.
void put_ranks_first(std::vector<Run>& runs) {
  const auto folder = [](const Run& run) { return folder_of(run.files.front().source.path); };
  std::multimap<std::string_view, const Run*> jobs;
  for (const Run& run : runs) {
    if (run.files.front().rank && run.time) jobs.emplace(folder(run), &run);
  }
  for (Run& run : runs) {
    if (run.files.front().rank || !run.time) continue;
    const auto [first, last] = jobs.equal_range(folder(run));
    for (const auto& [place, job] : std::ranges::subrange(first, last)) {
      if (run.time->gap_to(*job->time) > 0) continue;
      run.recorded_ns = std::min(run.recorded_ns, job->recorded_ns - 1);
    }
  }
}

bool comes_before(const Run& a, const Run& b) {
  const auto rank = [](const Run& run) {
    const RunFile& file = run.files.front();
    return std::tuple(file.lacks_events, file.source.held.has_value(), -run.recorded_ns,
                      -run.started_ns(), file.format);
  };
  return rank(a) != rank(b) ? rank(a) < rank(b) : natural_less(b.name, a.name);
}

}  // namespace

std::vector<Run> group_runs(const Survey& survey) {
  Failures failures;
  for (const Candidate& file : survey.others) {
    const std::string_view folder = folder_of(file.source.path);
    if (!file.detection.is_failed_profile) continue;
    failures.emplace(rank_in_name(name_in(folder)) ? folder_of(folder) : folder, &file);
  }
  std::vector<Run> runs;
  for (std::vector<Member>& capture : find_captures(survey.profiles)) {
    Run run = make_run(std::move(capture));
    if (run.files.empty()) continue;
    const std::vector<const Candidate*> failed = failures_of(run, failures);
    if (std::ranges::any_of(failed, &Candidate::is_unfinished)) continue;
    for (const Candidate* file : failed) run.warnings.push_back(file->skipped_warning());
    runs.push_back(std::move(run));
  }
  place_runs(runs, survey);
  name_runs(runs, survey);
  put_ranks_first(runs);
  std::ranges::sort(runs, comes_before);
  return runs;
}

std::vector<const Run*> runs_called(const std::vector<Run>& runs, const std::string& name) {
  if (const auto run = std::ranges::find(runs, name, &Run::name); run != runs.end()) return {&*run};
  const auto is_named = [&](std::string_view path) {
    return path == name || path.ends_with("/" + name);
  };
  const auto is_file_named = [&](const RunFile& file) { return is_named(file.source.path); };
  std::vector<const Run*> inside;
  std::vector<const Run*> similar;
  for (const Run& run : runs) {
    if (folder_of(run.name) == name && !run.lacks_events()) inside.push_back(&run);
    if (is_named(run.path) || std::ranges::any_of(run.files, is_file_named))
      similar.push_back(&run);
  }
  return inside.empty() ? similar : inside;
}

}  // namespace opscope
