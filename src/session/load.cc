#include "session/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/parallel/parallel.h"
#include "base/text/text.h"
#include "derive/derive.h"
#include "derive/selection/selection.h"
#include "features/job/matching.h"

namespace opscope {
namespace {

// Each reader uses every idle core itself; more files at once would only cost memory.
constexpr size_t kFilesAtOnce = 4;

// Whether the filter rules the file out before it is read.
bool is_ruled_out(const RunFile& file, const Filter& filter) {
  return (file.rank && !filter.has_rank(file.rank)) ||
         (file.format == Format::kXSpace && !file.host.empty() && !filter.has_host(file.host));
}

void align_clocks(std::vector<Profile>& profiles) {
  const Request everything;
  std::vector<JobFacts> each(profiles.size());
  parallel_for(each.size(),
               [&](size_t i) { each[i] = JobFacts::of(Selection(profiles[i], everything)); });
  JobFacts job;
  for (JobFacts& facts : each) job.merge(std::move(facts));
  const std::map<std::uint32_t, WideDuration> shifts = clock_shifts(Matching(job));
  for (Profile& profile : profiles) {
    if (shifts.contains(profile.participant)) profile.shift = shifts.at(profile.participant);
  }
}

}  // namespace

RunReading::RunReading(const Run& run, const Filter& filter) {
  std::map<std::uint32_t, FileSequence> by_participant;
  for (std::uint32_t number = 0; number < run.files.size(); ++number) {
    const RunFile& file = run.files[number];
    if (is_ruled_out(file, filter)) {
      participants_.add(file.host, file.rank);
    } else {
      by_participant[file.participant].push_back(number);
    }
  }
  for (auto& [participant, files] : by_participant) sequences_.push_back(std::move(files));
}

void RunReading::add(SequenceOutcome outcome) {
  const std::scoped_lock lock(mutex_);
  participants_.hosts.merge(outcome.participants.hosts);
  participants_.ranks.merge(outcome.participants.ranks);
  for (FileOutcome& file : outcome.files) outcomes_[file.number] = std::move(file);
}

std::vector<Warning> RunReading::conclude() const {
  const auto files = std::views::values(outcomes_);
  const bool any_visited = std::ranges::any_of(files, &FileOutcome::visited);
  std::vector<Warning> warnings;
  for (const FileOutcome& outcome : files) {
    std::ranges::copy(outcome.warnings, std::back_inserter(warnings));
    if (outcome.error.empty()) continue;
    if (!any_visited) throw Error(outcome.error);
    warnings.push_back(
        {"file-skipped", "A file was left out: " + replace_all(outcome.error, "\n", " ")});
  }
  if (!any_visited) participants_.fail_as_unmatched();
  return warnings;
}

// Steps and times go on counting from one of a participant's files to the next.
SequenceOutcome read_sequence(const FileSequence& files, const Filter& filter,
                              const std::function<Profile(std::uint32_t)>& read,
                              const std::function<void(Profile)>& visit) {
  SequenceOutcome outcome;
  std::int64_t next_step = 0;
  std::optional<WideDuration> first_origin;
  WideDuration previous_end{};
  for (const std::uint32_t number : files) {
    std::optional<Profile> profile;
    try {
      profile.emplace(read(number));
    } catch (const Error& error) {
      outcome.files.push_back({.number = number, .error = error.what()});
      continue;
    }
    outcome.participants.add(*profile);
    if (!first_origin) first_origin = profile->origin;
    profile->file_number = number;
    // Some writers start each file's clock at zero.
    profile->offset = std::max(profile->origin - *first_origin, previous_end);
    previous_end = profile->offset + profile->length;
    if (!is_selected(*profile, filter)) continue;
    derive(*profile, next_step);
    next_step += std::ssize(profile->steps);
    outcome.files.push_back({.number = number, .visited = true, .warnings = profile->warnings});
    visit(std::move(*profile));
  }
  return outcome;
}

std::vector<Warning> for_each_profile(const Run& run, const Filter& filter,
                                      const ReadOptions& options,
                                      const std::function<void(Profile)>& visit) {
  RunReading reading(run, filter);
  const std::vector<FileSequence>& sequences = reading.sequences();
  if (options.progress != nullptr) {
    for (const std::uint32_t number : std::views::join(sequences)) {
      options.progress->expect(run.files[number].source.status.size);
    }
  }
  const auto read = [&](std::uint32_t number) {
    Profile profile = read_profile(run.files[number], options);
    profile.is_only_file = run.files.size() == 1;
    return profile;
  };
  parallel_for(
      sequences.size(),
      [&](size_t i) { reading.add(read_sequence(sequences[i], filter, read, visit)); },
      kFilesAtOnce);
  return reading.conclude();
}

LoadedProfiles load_profiles(const Run& run, const Filter& filter, const ReadOptions& options) {
  std::vector<std::optional<Profile>> slots(run.files.size());
  LoadedProfiles loaded;
  loaded.warnings = for_each_profile(run, filter, options, [&](Profile profile) {
    const std::uint32_t number = profile.file_number;
    slots[number].emplace(std::move(profile));
  });
  loaded.profiles.reserve(slots.size());
  for (std::optional<Profile>& slot : slots) {
    if (slot) loaded.profiles.push_back(std::move(*slot));
  }
  if (run.participants() > 1) align_clocks(loaded.profiles);
  return loaded;
}

void Participants::add(const std::string& host, std::optional<std::int64_t> rank) {
  if (!host.empty()) hosts.insert(host);
  if (rank) ranks.insert(*rank);
}

void Participants::add(const Profile& profile) {
  add(profile.host, profile.rank);
  for (const Device& device : profile.devices) add(device.task, std::nullopt);
}

void Participants::fail_as_unmatched() const {
  throw Error("--hosts and --ranks match no file of this run.\nIts hosts: {}. Its ranks: {}.",
              hosts.empty() ? "none is named" : fmt::to_string(fmt::join(hosts, ", ")),
              ranks.empty() ? "none is named" : fmt::to_string(fmt::join(ranks, ", ")));
}

}  // namespace opscope
