#include "import/runs/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/io/archive.h"
#include "base/io/decode.h"
#include "base/parallel/parallel.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/memory/log.h"
#include "import/reader.h"
#include "import/runs/file_names.h"
#include "import/step_stats/event_file.h"
#include "import/step_stats/graph.h"

namespace opscope {
namespace {

// How far into a text file to look for a profile: briefly among many files, at length in one.
constexpr size_t kPatienceInFolder = size_t{1} << 19;
constexpr size_t kPatienceAlone = size_t{1} << 28;

constexpr std::uint64_t kLargestArchiveInFolder = std::uint64_t{1} << 30;

// Download services wrap a tar in a zip.
constexpr int kDeepestArchives = 2;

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
        .advice = "TensorFlow 2 writes profiles to plugins/profile/ under the log folder.",
        .is_summary = true};
  }
  const Reader* reader = reader_of(candidate.detection.format);
  if (reader != nullptr && reader->provenance != nullptr)
    candidate.stated = reader->provenance(source);
}

// A job runs out of memory at the end of its log, which can be past all patience.
void look_at_end(Candidate& candidate, size_t patience) {
  const Source& source = candidate.source;
  if (!candidate.detection.is_text || source.status.size <= patience) return;
  const Bytes raw = source.raw();
  std::string_view end = raw.view().substr(raw.size() - std::min(raw.size(), patience));
  std::string decoded;
  if (is_encoded(raw.view())) {
    // The first two bytes say whether the rest is UTF-16.
    decoded =
        decode(open_bytes(Bytes(std::string(raw.view().substr(0, 2)).append(end))))->read_all();
    end = decoded;
  }
  if (has_memory_failure(end)) {
    candidate.detection = {.format = Format::kMemoryLog, .lacks_events = true};
  }
}

Detection unreadable(std::string_view cause) {
  if (cause.ends_with('.')) cause.remove_suffix(1);
  return {.reason = fmt::format("cannot be read: {}", cause),
          .is_failed_profile = true,
          .is_off_limits = true};
}

Candidate examine(Source source, size_t patience) {
  Candidate candidate{.source = std::move(source)};
  try {
    candidate.detection =
        detect_format(*candidate.source.open(), name_in(candidate.source.path), patience);
    look_closer(candidate);
    look_at_end(candidate, patience);
  } catch (const Error& error) {
    candidate.detection = unreadable(error.what());
  }
  return candidate;
}

// Surveys an archive and those inside it, all under one set of limits. Throws past one.
class ArchiveSurveyor {
 public:
  explicit ArchiveSurveyor(const Candidate& archive) : packed_bytes_(archive.source.status.size) {
    open(archive, 1);
  }

  const Survey& survey() const { return survey_; }

 private:
  void open(const Candidate& archive, int depth) {
    const Source& outer = archive.source;
    const ArchiveVisitor visit = [&](const std::string& name, const FileStatus& status,
                                     Stream& content) {
      check_archive_entries(++entries_);
      // macOS adds a resource fork for each file.
      if (name_in(name).starts_with("._")) return;
      const std::string_view inner =
          name.starts_with("./") ? std::string_view(name).substr(2) : name;
      add(examine_member({fmt::format("{}/{}", outer.path, inner), status}, content), depth);
    };
    const size_t earlier = survey_.profiles.size();
    const std::string damage = archive.detection.format == Format::kZip
                                   ? visit_zip(outer.load().bytes, visit)
                                   : visit_tar(*outer.open(), visit);
    if (damage.empty()) return;
    survey_.warnings.push_back(
        {"bad-archive", fmt::format("{}: {}; all before that was read.", outer.path, damage)});
    for (Candidate& member : std::span(survey_.profiles).subspan(earlier)) {
      member.warnings.push_back(survey_.warnings.back());
    }
  }

  void add(Candidate member, int depth) {
    if (member.is_archive() && depth < kDeepestArchives) {
      open(member, depth + 1);
      return;
    }
    if (member.is_archive()) {
      member.detection = {
          .reason = fmt::format("is an archive nested past the limit of {}", kDeepestArchives),
          .advice = "Unpack the outer ones first.",
          .is_failed_profile = true,
          .is_off_limits = true};
    }
    if (member.detection.format == Format::kNone) member.source.held.reset();
    survey_.add(std::move(member));
  }

  // Only a member whose head is promising is read on and kept.
  Candidate examine_member(Source member, Stream& content) {
    const Bytes head(std::string(content.peek(kPatienceInFolder)));
    Detection detection;
    try {
      detection = detect_format(*decode(open_bytes(head)), name_in(member.path), kPatienceInFolder);
    } catch (const Error& error) {
      detection = unreadable(error.what());
    }
    if (detection.format == Format::kNone) return {std::move(member), std::move(detection)};
    member.held = Bytes(content.read_all());
    member.status.size = member.held->size();
    member.packed_bytes = std::min(content.packed_bytes(), packed_bytes_);
    check_held(held_bytes_ + member.status.size, packed_bytes_, kMostHeldBytes);
    Candidate candidate = examine(std::move(member), kPatienceInFolder);
    if (candidate.detection.format != Format::kNone) held_bytes_ += candidate.source.status.size;
    return candidate;
  }

  Survey survey_;
  std::uint64_t packed_bytes_;
  std::uint64_t held_bytes_ = 0;
  std::int64_t entries_ = 0;
};

// False if it is refused, and so counts as one unreadable file.
bool add_archive(Candidate archive, Survey& survey) {
  try {
    survey.add(ArchiveSurveyor(archive).survey());
    return true;
  } catch (const Error& error) {
    archive.detection = unreadable(error.what());
    survey.add(std::move(archive));
    return false;
  }
}

void add_folder(WalkLimits limits, Survey& survey) {
  const std::vector<FolderEntry> entries = walk_folder(survey.path, limits);
  std::vector<Candidate> files(entries.size());
  parallel_for(entries.size(),
               [&](size_t i) { files[i] = examine_entry(entries[i], limits.within); });
  for (Candidate& file : files) {
    file.is_archive() ? survey.shut_archives.push_back(std::move(file))
                      : survey.add(std::move(file));
  }
  const auto has_events = [](const Candidate& file) { return !file.detection.lacks_events; };
  if (limits.entries == SIZE_MAX && std::ranges::none_of(survey.profiles, has_events)) {
    survey.open_archives();
  }
}

Source open_source(const std::string& path) {
  try {
    Source source{.path = path == "-" ? "standard input" : path, .status = file_status(path)};
    if (source.status.type == FileStatus::Type::kPipe) {
      source.held = Bytes(open_file(path)->read_all());
      source.status.size = source.held->size();
    }
    return source;
  } catch (const Error& error) {
    throw Error("cannot open {}: {}\nGive a profile, or a folder or archive that holds one.",
                printable(path), error.what());
  }
}

}  // namespace

bool Candidate::is_worth_opening_unasked() const {
  return source.status.size <= kLargestArchiveInFolder &&
         !equals_any(after_last(source.path, "."), {"pt", "pth", "ckpt", "bin", "distcp", "npz"});
}

Warning Candidate::skipped_warning() const {
  const std::string message =
      fmt::format("{} was left out: it {}. {}", source.path, detection.reason, detection.advice);
  return {"file-skipped", std::string(trim(message))};
}

void Survey::open_archives() {
  for (Candidate& archive : std::exchange(shut_archives, {})) {
    if (archive.is_worth_opening_unasked()) {
      add_archive(std::move(archive), *this);
    } else {
      archive.detection = {.reason = "is an archive, which is opened only when named",
                           .is_off_limits = true};
      add(std::move(archive));
    }
  }
}

void Survey::add(Candidate file) {
  (file.detection.format == Format::kNone ? others : profiles).push_back(std::move(file));
}

void Survey::add(const Survey& inner) {
  profiles.insert(profiles.end(), inner.profiles.begin(), inner.profiles.end());
  others.insert(others.end(), inner.others.begin(), inner.others.end());
  warnings.insert(warnings.end(), inner.warnings.begin(), inner.warnings.end());
}

std::vector<Warning> Survey::warnings_with_failed_profiles() const {
  std::vector<Warning> all = warnings;
  for (const Candidate& file : others) {
    if (file.detection.is_failed_profile && !file.is_unfinished)
      all.push_back(file.skipped_warning());
  }
  return all;
}

Candidate examine_entry(const FolderEntry& entry, std::string_view within) {
  Source source{.path = entry.path, .status = entry.status, .within = std::string(within)};
  if (!entry.problem.empty()) return {std::move(source), unreadable(entry.problem)};
  if (entry.status.type == FileStatus::Type::kFile) {
    return examine(std::move(source), kPatienceInFolder);
  }
  return {std::move(source), {.reason = "is a pipe, a socket or a device"}};
}

Survey survey_path(const std::string& path, WalkLimits limits) {
  return survey_source(open_source(path), limits);
}

Survey survey_source(Source source, WalkLimits limits) {
  Survey survey{.path = source.path};
  while (survey.path.size() > 1 && survey.path.ends_with('/')) survey.path.pop_back();
  if (source.status.type == FileStatus::Type::kFolder) {
    add_folder(limits, survey);
  } else if (Candidate file = examine(std::move(source), kPatienceAlone); file.is_archive()) {
    survey.is_single_file = !add_archive(file, survey);
    if (!survey.is_single_file) survey.archive = std::move(file.source);
  } else {
    survey.is_single_file = true;
    survey.add(std::move(file));
  }
  return survey;
}

}  // namespace opscope
