#pragma once

#include <string>
#include <vector>

#include "base/warning.h"
#include "read/format.h"
#include "read/source.h"

namespace opscope {

struct Candidate {
  Source source;
  Detection detection;
  std::string host;  // As an XSpace names it.
};

// Everything under a path, each file with what its content says it is.
struct Survey {
  std::string path;
  bool is_single_file = false;
  std::vector<Candidate> profiles;
  std::vector<Candidate> others;
  std::vector<Warning> warnings;
};

// `path` is a file, a folder, an archive or "-". Throws if it cannot be opened.
Survey survey_path(const std::string& path, WalkLimits limits = {});
// The same for what is already found, or held in memory.
Survey survey_source(Source source, WalkLimits limits = {});

// One file, with the brief look that each of a folder's gets. An archive stays shut.
Candidate examine_briefly(Source source);

}  // namespace opscope
