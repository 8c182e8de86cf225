#include "app/server/folder_watch.h"

#include <algorithm>

#include "app/server/whole_file.h"
#include "base/error.h"
#include "base/parallel/parallel.h"
#include "import/reader.h"

namespace opscope::server {
namespace {

using namespace std::chrono_literals;

// A file can look whole between two writes.
constexpr auto kQuiet = 1s;
// After this, a file that is cut short has lost its writer, and is shown with a warning.
constexpr auto kAbandoned = 30s;

}  // namespace

FolderWatch::FolderWatch(std::string path) : path_(std::move(path)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
}

std::vector<FolderWatch::Known*> FolderWatch::refresh(const std::vector<FolderEntry>& entries,
                                                      Clock::time_point now) {
  std::map<std::string, Known> earlier = std::exchange(known_, {});
  std::vector<Known*> files;
  std::vector<size_t> stale;
  for (const FolderEntry& entry : entries) {
    Known& file = known_[entry.path];
    const auto before = earlier.find(entry.path);
    const bool is_same = before != earlier.end() && before->second.status == entry.status;
    if (is_same) {
      file = std::move(before->second);
    } else {
      // A file server's clock can be wrong, so a change that we saw counts from now.
      const Clock::time_point modified(std::chrono::duration_cast<Clock::duration>(
          std::chrono::nanoseconds(entry.status.modified_ns)));
      file = {entry.status, before == earlier.end() ? std::min(modified, now) : now};
    }
    // Permissions can be mended without changing a file.
    if (!is_same || file.candidate.detection.is_failed_profile) stale.push_back(files.size());
    files.push_back(&file);
  }
  parallel_for(stale.size(), [&](size_t i) {
    files[stale[i]]->candidate = examine_entry(entries[stale[i]], path_);
  });
  return files;
}

bool FolderWatch::is_unfinished(Known& file, Clock::time_point now) {
  const Detection& detection = file.candidate.detection;
  const auto age = now - file.changed;
  const Reader* reader = reader_of(detection.format);
  if (age >= kAbandoned || (reader != nullptr && reader->syntax == Syntax::kRecords)) return false;
  if (detection.format == Format::kNone) return detection.is_failed_profile;
  if (age < kQuiet) return true;
  if (file.candidate.is_archive()) return false;
  if (!file.is_whole) file.is_whole = looks_whole(file.candidate);
  return !*file.is_whole;
}

void FolderWatch::add_inside(Known& file, Survey& survey) {
  if (!file.inside) file.inside = survey_source(file.candidate.source);
  survey.add(*file.inside);
}

FolderWatch::Look FolderWatch::look(Clock::time_point now) {
  const bool is_folder = file_status(path_).type == FileStatus::Type::kFolder;
  Look look{.survey = {.path = path_}};
  for (Known* file : refresh(walk_folder(path_, {.within = path_}), now)) {
    Candidate& candidate = file->candidate;
    candidate.is_unfinished = is_unfinished(*file, now);
    if (candidate.is_unfinished) look.unfinished.push_back(candidate.source.path);
    if (is_folder && !candidate.is_archive()) {
      look.survey.add(candidate);
    } else if (!candidate.is_unfinished && (!is_folder || candidate.is_worth_opening_unasked())) {
      add_inside(*file, look.survey);
      if (is_folder) continue;
      look.survey.is_single_file = file->inside->is_single_file;
      look.survey.archive = file->inside->archive;
    }
  }
  return look;
}

}  // namespace opscope::server
