#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/runs/survey.h"

namespace opscope::server {

// Surveys a path again and again. It looks only into files that have changed, and marks those that
// are still being written. Not for several threads at once.
class FolderWatch {
 public:
  using Clock = std::chrono::system_clock;

  explicit FolderWatch(std::string path);

  struct Look {
    Survey survey;
    std::vector<std::string> unfinished;
  };
  // Throws if the path cannot be opened.
  Look look(Clock::time_point now);

 private:
  struct Known {
    FileStatus status;
    Clock::time_point changed;
    Candidate candidate;
    std::optional<bool> is_whole;
    std::optional<Survey> inside;  // Of an archive, or of the one file that is watched.
  };

  std::vector<Known*> refresh(const std::vector<FolderEntry>& entries, Clock::time_point now);
  static bool is_unfinished(Known& file, Clock::time_point now);
  static void add_inside(Known& file, Survey& survey);

  std::string path_;
  std::map<std::string, Known> known_;
};

}  // namespace opscope::server
