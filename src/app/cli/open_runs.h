#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "app/server/open_run.h"
#include "session/chosen_run.h"

namespace opscope {

// The runs that Python has loaded. Each has a key, which stands for it wherever a run's name is
// asked for, whatever has become of its path. The command line has none.
class OpenRuns {
 public:
  // Reads the run into memory, unless that and the others would pass `budget_bytes`: commands then
  // read its files as they always do. Null for a path that holds only graphs.
  const ChosenRun* open(const std::string& key, const std::string& path, const std::string& name,
                        std::uint64_t budget_bytes);
  void close(const std::string& key);

  // The run of that key, or else as `choose_run`.
  ChosenRun choose(const std::string& path, const std::string& name,
                   Archives archives = Archives::kIfNeeded) const;
  // Both are null for any other name, and the second unless it is in memory.
  const ChosenRun* find(const std::string& key) const;
  const server::OpenRun* in_memory(const std::string& key) const;

 private:
  struct Entry {
    ChosenRun chosen;
    std::unique_ptr<server::OpenRun> run;
    std::uint64_t bytes = 0;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace opscope
