#pragma once

#include <string>
#include <vector>

#include "base/warning.h"
#include "import/format.h"
#include "import/runs/provenance.h"
#include "import/source.h"

namespace opscope {

struct Candidate {
  Source source;
  Detection detection;
  Provenance stated;
  std::vector<Warning> warnings;  // About the archives around it.
  bool is_unfinished = false;     // Its writer is still at work.

  bool is_archive() const {
    return detection.format == Format::kZip || detection.format == Format::kTar;
  }
  // A small archive may well hold a profile. A large one is a data set, and a checkpoint is a zip.
  bool is_worth_opening_unasked() const;
  Warning skipped_warning() const;
};

// Everything under a path, each file with what its content says it is.
struct Survey {
  std::string path;
  bool is_single_file = false;
  std::optional<Source> archive;  // If `path` is one that opened. A pipe can be read only once.
  std::vector<Candidate> profiles;
  std::vector<Candidate> others;
  // Those of a folder that has profiles of its own, until `open_archives`: that can take seconds.
  std::vector<Candidate> shut_archives;
  std::vector<Warning> warnings;

  void open_archives();
  // To `profiles` or `others`.
  void add(Candidate file);
  void add(const Survey& inner);
  // One host's empty file, or a newest run that failed, must not go unmentioned.
  std::vector<Warning> warnings_with_failed_profiles() const;
};

// `path` is a file, a folder, an archive or "-". Throws if it cannot be opened.
Survey survey_path(const std::string& path, WalkLimits limits = {});
// The same for what is already found, or held in memory.
Survey survey_source(Source source, WalkLimits limits = {});

// One file, with the brief look that each of a folder's gets. An archive stays shut.
Candidate examine_entry(const FolderEntry& entry, std::string_view within);

}  // namespace opscope
