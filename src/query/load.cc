#include "query/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "analysis/selection.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "derive/derive.h"

namespace opscope {
namespace {

// Each reader uses every idle core itself; more files at once would only cost memory.
constexpr size_t kFilesAtOnce = 4;

// Whether the filter rules the file out before it is read.
bool is_ruled_out(const RunFile& file, const Filter& filter) {
  return (file.rank && !filter.has_rank(file.rank)) ||
         (file.format == Format::kXSpace && !file.host.empty() && !filter.has_host(file.host));
}

class RunReader {
 public:
  RunReader(const Run& run, const Filter& filter, const ReadOptions& options,
            const std::function<void(Profile)>& visit)
      : run_(run), filter_(filter), options_(options), visit_(visit), outcomes_(run.files.size()) {}

  std::vector<Warning> read() {
    std::map<std::uint32_t, std::vector<std::uint32_t>> by_participant;
    for (std::uint32_t number = 0; number < run_.files.size(); ++number) {
      const RunFile& file = run_.files[number];
      if (is_ruled_out(file, filter_)) {
        participants_.add(file.host, file.rank);
        continue;
      }
      by_participant[file.participant].push_back(number);
      if (options_.progress != nullptr) options_.progress->expect(file.source.status.size);
    }
    std::vector<const std::vector<std::uint32_t>*> sequences;
    sequences.reserve(by_participant.size());
    for (const auto& [participant, files] : by_participant) sequences.push_back(&files);
    parallel_for(sequences.size(), [&](size_t i) { read_in_order(*sequences[i]); }, kFilesAtOnce);
    return conclude();
  }

 private:
  struct Outcome {
    bool visited = false;
    std::string error;
    std::vector<Warning> warnings;
  };

  // Steps and times go on counting from one of a participant's files to the next.
  void read_in_order(const std::vector<std::uint32_t>& files) {
    std::int64_t next_step = 0;
    std::optional<WideDuration> first_origin;
    WideDuration previous_end{};
    for (const std::uint32_t number : files) {
      std::optional<Profile> profile = try_to_read(number);
      if (!profile) continue;
      if (!first_origin) first_origin = profile->origin;
      profile->file_number = number;
      // Some writers start each file's clock at zero.
      profile->offset = std::max(profile->origin - *first_origin, previous_end);
      previous_end = profile->offset + profile->length;
      if (!is_selected(*profile, filter_)) continue;
      derive(*profile, next_step);
      next_step += std::ssize(profile->steps);
      outcomes_[number] = {.visited = true, .warnings = profile->warnings};
      visit_(std::move(*profile));
    }
  }

  std::optional<Profile> try_to_read(std::uint32_t number) {
    try {
      Profile profile = read_profile(run_.files[number], options_);
      const std::scoped_lock lock(mutex_);
      participants_.add(profile);
      return profile;
    } catch (const Error& error) {
      outcomes_[number].error = error.what();
      return std::nullopt;
    }
  }

  std::vector<Warning> conclude() const {
    const bool any_visited = std::ranges::any_of(outcomes_, &Outcome::visited);
    std::vector<Warning> warnings;
    for (const Outcome& outcome : outcomes_) {
      std::ranges::copy(outcome.warnings, std::back_inserter(warnings));
      if (outcome.error.empty()) continue;
      if (!any_visited) throw Error(outcome.error);
      warnings.push_back(
          {"file-skipped", "A file was left out: " + replace_all(outcome.error, "\n", " ")});
    }
    if (!any_visited) participants_.fail_as_unmatched();
    return warnings;
  }

  const Run& run_;
  const Filter& filter_;
  const ReadOptions& options_;
  const std::function<void(Profile)>& visit_;
  std::vector<Outcome> outcomes_;
  std::mutex mutex_;
  Participants participants_;
};

}  // namespace

std::vector<Warning> for_each_profile(const Run& run, const Filter& filter,
                                      const ReadOptions& options,
                                      const std::function<void(Profile)>& visit) {
  return RunReader(run, filter, options, visit).read();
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
  return loaded;
}

void Participants::add(const std::string& host, std::optional<std::int64_t> rank) {
  if (!host.empty()) hosts_.insert(host);
  if (rank) ranks_.insert(*rank);
}

void Participants::add(const Profile& profile) {
  add(profile.host, profile.rank);
  for (const Device& device : profile.devices) add(device.task, std::nullopt);
}

void Participants::fail_as_unmatched() const {
  throw Error("--hosts and --ranks match no file of this run.\nIts hosts: {}. Its ranks: {}.",
              hosts_.empty() ? "none is named" : fmt::to_string(fmt::join(hosts_, ", ")),
              ranks_.empty() ? "none is named" : fmt::to_string(fmt::join(ranks_, ", ")));
}

}  // namespace opscope
