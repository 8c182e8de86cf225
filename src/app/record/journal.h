#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

// What the hooks in a program's Python processes have said so far.
// python/opscope/recording/launched.py writes it.
struct Journal {
  struct Process {
    std::string file;     // In the run's folder; empty until it has saved one.
    std::string summary;  // Of that file.
    bool found_steps = false;
    bool recording = false;
    bool completed = false;
  };

  std::map<std::int64_t, Process> processes;
  std::set<std::string> frameworks;  // Those imported, by package name.
  std::vector<std::string> remarks;  // Each once.

  // A last line with no end is still being written, and is left out.
  static Journal parse(std::string_view text);

  // Some process has its steps on disk, and none is still at work on them.
  bool completed() const;
  // A launcher that only imports a framework leaves a file that is of no use beside the others.
  std::vector<std::string> needless_files() const;
  // For the user, once the program has ended: what was recorded, or why nothing was.
  std::vector<std::string> explain(std::string_view step_at) const;
  // What the files hold, with processes that agree taken together.
  std::vector<std::string> summaries() const;
};

}  // namespace opscope
