#include "import/runs/find.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/runs/grouping.h"
#include "import/runs/survey.h"

namespace opscope {
namespace {

constexpr size_t kMostReasons = 8;

bool lacks_events(const Candidate& file) { return file.detection.lacks_events; }

// People often give the folder of their scalars, which lies beside or below the profile's.
std::string profile_nearby(const Survey& survey) {
  const auto is_summary = [](const Candidate& file) { return file.detection.is_summary; };
  const auto is_graph = [](const Candidate& file) {
    return file.detection.format == Format::kEventFile && !file.source.held;
  };
  if (std::ranges::none_of(survey.profiles, is_graph) &&
      (std::ranges::none_of(survey.others, is_summary) || survey.others.front().source.held)) {
    return "";
  }
  constexpr WalkLimits kBriefLook{.depth = 3, .entries = 500};
  namespace fs = std::filesystem;
  const fs::path start =
      survey.is_single_file ? fs::path(survey.path).parent_path() : fs::path(survey.path);
  const fs::path above = (start / "..").lexically_normal();
  for (const fs::path& place :
       {start.empty() ? "." : start, above / "plugins/profile", above / "train/plugins/profile"}) {
    std::error_code missing;
    if (!fs::is_directory(place, missing)) continue;
    Survey nearby = survey_path(place.string(), kBriefLook);
    std::erase_if(nearby.profiles, lacks_events);
    const std::vector<Run> runs = group_runs(nearby);
    if (!runs.empty()) return fs::path(runs.front().path).lexically_normal().string();
  }
  return "";
}

std::string list_passed_over(const Survey& survey) {
  std::map<std::string, std::vector<const Candidate*>> by_reason;
  for (const Candidate& file : survey.others)
    by_reason[file.detection.reason + "\n" +
              (file.detection.was_meant_as_profile() ? file.detection.advice : "")]
        .push_back(&file);
  std::vector<const std::vector<const Candidate*>*> groups;
  groups.reserve(by_reason.size());
  for (const auto& [reason, files] : by_reason) groups.push_back(&files);
  std::ranges::stable_partition(
      groups, [](auto* files) { return files->front()->detection.was_meant_as_profile(); });

  std::string text;
  for (size_t i = 0; i < std::min(groups.size(), kMostReasons); ++i) {
    const Candidate& first = *groups[i]->front();
    const auto more = std::ssize(*groups[i]) - 1;
    text += fmt::format("\n  {} {}{}.", printable(first.source.path), first.detection.reason,
                        more > 0 ? fmt::format(" (and {} more like it)", format_count(more)) : "");
    if (first.detection.was_meant_as_profile() && !first.detection.advice.empty()) {
      text += "\n    " + first.detection.advice;
    }
  }
  if (groups.size() > kMostReasons) text += "\n  ...and files of other kinds.";
  return text;
}

[[noreturn]] void fail_with_reasons(const Survey& survey) {
  const std::string path = printable(survey.path);
  std::string message;
  std::string advice =
      "Record one with tf.profiler.experimental.start(), jax.profiler.trace() or "
      "torch.profiler.profile(); its files appear only when the profiler stops.";
  if (survey.is_single_file) {
    const Detection& detection = survey.others.front().detection;
    message = fmt::format("{} {}.", path, detection.reason);
    advice = detection.advice;
  } else if (survey.others.empty()) {
    message = fmt::format("no profile in {}: it holds no files.", path);
  } else {
    message =
        fmt::format("no profile among the {} in {}:{}", count_of(std::ssize(survey.others), "file"),
                    path, list_passed_over(survey));
    const auto failed = [](const Candidate& file) { return file.detection.was_meant_as_profile(); };
    if (std::ranges::any_of(survey.others, failed)) advice.clear();
  }
  for (const Warning& warning : survey.warnings) message += "\n" + printable(warning.message);
  if (const std::string nearby = profile_nearby(survey); !nearby.empty()) {
    advice = fmt::format("There is a profile nearby. Open {}", printable(nearby));
  }
  throw Error(advice.empty() ? message : message + "\n" + advice);
}

// Logs and bare graphs are opened only where there is nothing else, so this says what is left.
void mention_the_rest(Survey& survey) {
  if (std::ranges::all_of(survey.profiles, lacks_events)) {
    if (const std::string nearby = profile_nearby(survey); !nearby.empty()) {
      survey.warnings.push_back(
          {"profile-nearby", fmt::format("{} holds no timings. There is a profile nearby. Open {}",
                                         survey.path, nearby)});
    }
    return;
  }
  for (const Candidate& file : survey.profiles) {
    if (file.detection.format != Format::kMemoryLog) continue;
    survey.warnings.push_back(
        {"log-nearby",
         fmt::format("{} tells of memory running out. To see why, run: opscope memory {}",
                     file.source.path, shell_quote(file.source.path))});
  }
}

}  // namespace

FoundRuns runs_in(Survey survey) {
  if (survey.profiles.empty()) fail_with_reasons(survey);
  mention_the_rest(survey);
  return {group_runs(survey), survey.warnings_with_failed_profiles()};
}

}  // namespace opscope
