#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "app/server/open_run.h"
#include "session/chosen_run.h"

namespace opscope {

// The runs that Python has loaded, each held under its key.
class OpenRuns {
 public:
  // Reads the run into memory, unless that and the others would pass `budget_bytes`: commands then
  // read its files as they always do. Null for a path that holds only graphs.
  const ChosenRun* open(const std::string& key, const std::string& path, const std::string& name,
                        std::uint64_t budget_bytes);
  void close(const std::string& key);

  // Null unless it is in memory.
  const server::OpenRun* in_memory(const std::string& key) const;

 private:
  struct Entry {
    std::unique_ptr<server::OpenRun> run;
    std::uint64_t bytes = 0;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace opscope
