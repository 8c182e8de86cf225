#include "read/runs/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/archive.h"
#include "base/decode.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "read/memory/log.h"
#include "read/step_stats/event_file.h"
#include "read/step_stats/graph.h"
#include "read/xspace/xspace.h"

namespace opscope {
namespace {

// How far into a text file to look for a profile: briefly among many files, at length in one.
constexpr size_t kPatienceInFolder = size_t{1} << 19;
constexpr size_t kPatienceAlone = size_t{1} << 28;

// A pipe's content and an archive's profiles are held in memory.
constexpr size_t kMostHeldBytes = size_t{16} << 30;

// Beside no profile, a small archive may well hold one; a large one is a data set.
constexpr std::uint64_t kLargestArchiveInFolder = std::uint64_t{1} << 30;

// Download services wrap a tar in a zip.
constexpr int kDeepestArchives = 2;

bool is_archive(const Candidate& candidate) {
  return candidate.detection.format == Format::kZip || candidate.detection.format == Format::kTar;
}

std::string_view file_name(std::string_view path) { return after_last(path, "/"); }

// Settles what the first bytes cannot.
void look_closer(Candidate& candidate) {
  const Source& source = candidate.source;
  if (candidate.detection.format == Format::kEventFile) {
    Faults faults;
    const Bytes bytes = source.load().bytes;
    const EventFileContent content = find_in_event_file(bytes.view(), faults);
    if (!content.timed_runs.empty()) return;
    candidate.detection.lacks_events =
        std::ranges::any_of(content.untimed_runs, step_stats::declares_variables);
    if (candidate.detection.lacks_events) return;
    candidate.detection = {
        .reason = faults.damaged.count + faults.truncated.count > 0
                      ? "is a damaged or unfinished TensorBoard event file with no profile in it"
                      : "is a TensorBoard event file with no profile in it",
        .advice = "TensorFlow 2 writes profiles to plugins/profile/ under the log folder."};
  } else if (candidate.detection.format == Format::kXSpace) {
    const Bytes raw = source.held ? *source.held : map_file(source.path);
    if (!is_encoded(raw.view())) candidate.host = xspace_host(raw.view());
  }
}

// A job runs out of memory at the end of its log, which can be past all patience.
void look_at_end(Candidate& candidate, size_t patience) {
  const Source& source = candidate.source;
  if (!candidate.detection.is_text || source.status.size <= patience) return;
  const Bytes raw = source.held ? *source.held : map_file(source.path);
  if (has_memory_failure(raw.view().substr(raw.size() - std::min(raw.size(), patience)))) {
    candidate.detection = {.format = Format::kMemoryLog, .lacks_events = true};
  }
}

Candidate examine(Source source, size_t patience) {
  Candidate candidate{.source = std::move(source)};
  try {
    candidate.detection =
        detect_format(*candidate.source.open(), file_name(candidate.source.path), patience);
    look_closer(candidate);
    look_at_end(candidate, patience);
  } catch (const Error& error) {
    std::string_view cause = error.what();
    if (cause.ends_with('.')) cause.remove_suffix(1);
    candidate.detection = {.reason = fmt::format("cannot be read: {}", cause),
                           .is_failed_profile = true};
  }
  return candidate;
}

class Surveyor {
 public:
  explicit Surveyor(Survey& survey) : survey_(survey) {}

  void add(Candidate candidate, int depth = 0) {
    if (!is_archive(candidate)) {
      (candidate.detection.format == Format::kNone ? survey_.others : survey_.profiles)
          .push_back(std::move(candidate));
    } else if (depth < kDeepestArchives) {
      open_archive(candidate, depth);
    } else {
      pass_over(std::move(candidate), "is an archive inside an archive");
    }
  }

  void add_folder(const std::string& folder, WalkLimits limits) {
    const std::vector<FolderEntry> entries = walk_folder(folder, limits);
    std::vector<Candidate> candidates(entries.size());
    parallel_for(entries.size(), [&](size_t i) {
      const auto& [path, status, problem] = entries[i];
      if (problem.empty() && status.type == FileStatus::Type::kFile) {
        candidates[i] = examine({path, status}, kPatienceInFolder);
        return;
      }
      candidates[i].source = {path, status};
      candidates[i].detection.reason =
          problem.empty() ? "is a pipe, a socket or a device" : "cannot be read: " + problem;
    });
    const auto archives = std::ranges::stable_partition(candidates, std::not_fn(is_archive));
    for (auto at = candidates.begin(); at != archives.begin(); ++at) add(std::move(*at));
    const bool found_any = !survey_.profiles.empty();
    for (Candidate& archive : archives) {
      if (found_any || archive.source.status.size > kLargestArchiveInFolder ||
          limits.entries != SIZE_MAX) {
        pass_over(std::move(archive), "is an archive, which is opened only when named");
      } else {
        add(std::move(archive));
      }
    }
  }

 private:
  void pass_over(Candidate candidate, std::string reason) {
    candidate.detection = {.reason = std::move(reason)};
    survey_.others.push_back(std::move(candidate));
  }

  void open_archive(const Candidate& archive, int depth) {
    const Source& outer = archive.source;
    const ArchiveVisitor visit = [&](const std::string& name, const FileStatus& status,
                                     Stream& content) {
      // macOS adds a resource fork for each file.
      if (file_name(name).starts_with("._")) return;
      const std::string_view inner =
          name.starts_with("./") ? std::string_view(name).substr(2) : name;
      add(examine_member({fmt::format("{}/{}", outer.path, inner), status}, content), depth + 1);
    };
    const std::string damage = archive.detection.format == Format::kZip
                                   ? visit_zip(outer.load().bytes, visit)
                                   : visit_tar(*outer.open(), visit);
    if (damage.empty()) return;
    survey_.warnings.push_back(
        {"bad-archive", fmt::format("{}: {}; all before that was read.", outer.path, damage)});
  }

  // Only a member whose head is promising is read on and kept.
  Candidate examine_member(Source member, Stream& content) {
    const auto head = decode(open_bytes(Bytes(std::string(content.peek(kPatienceInFolder)))));
    Detection detection = detect_format(*head, file_name(member.path), kPatienceInFolder);
    if (detection.format == Format::kNone) return {std::move(member), std::move(detection)};
    try {
      member.held = Bytes(content.read_all(kMostHeldBytes - std::min(held_bytes_, kMostHeldBytes)));
    } catch (const Error& error) {
      throw Error("cannot read {}: {}", member.path, error.what());
    }
    member.status.size = member.held->size();
    Candidate candidate = examine(std::move(member), kPatienceInFolder);
    if (candidate.detection.format == Format::kNone) {
      candidate.source.held.reset();
    } else {
      held_bytes_ += candidate.source.status.size;
    }
    return candidate;
  }

  Survey& survey_;
  size_t held_bytes_ = 0;
};

Source open_source(const std::string& path) {
  try {
    Source source{.path = path == "-" ? "standard input" : path, .status = file_status(path)};
    if (source.status.type == FileStatus::Type::kPipe) {
      source.held = Bytes(open_file(path)->read_all(kMostHeldBytes));
      source.status.size = source.held->size();
    }
    return source;
  } catch (const Error& error) {
    throw Error("cannot open {}: {}\nGive a profile, or a folder or archive that holds one.", path,
                error.what());
  }
}

}  // namespace

Candidate examine_briefly(Source source) { return examine(std::move(source), kPatienceInFolder); }

Survey survey_path(const std::string& path, WalkLimits limits) {
  return survey_source(open_source(path), limits);
}

Survey survey_source(Source source, WalkLimits limits) {
  Survey survey{.path = source.path};
  while (survey.path.size() > 1 && survey.path.ends_with('/')) survey.path.pop_back();
  Surveyor surveyor(survey);
  if (source.status.type == FileStatus::Type::kFolder) {
    surveyor.add_folder(survey.path, limits);
  } else {
    Candidate candidate = examine(std::move(source), kPatienceAlone);
    survey.is_single_file = !is_archive(candidate);
    surveyor.add(std::move(candidate));
  }
  return survey;
}

}  // namespace opscope
