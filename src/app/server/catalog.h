#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "app/server/folder_watch.h"
#include "app/server/graph_cache.h"
#include "session/chosen_run.h"

namespace opscope::server {

// Only `layout` answers for one. No run has its name.
struct ServedGraph {
  std::string name;
  GraphFile file;
};

// The runs and graphs at one moment.
struct Listing {
  std::string path;
  FoundRuns found;  // With no runs, too. Its warnings say what was left out.
  std::vector<ServedGraph> graphs;
  std::vector<std::string> unfinished;
  std::vector<std::string> passed_over;  // With no runs: why the files that are there are none.

  // An empty name is the newest's. Throws a 404.
  const Run& run_named(const std::string& name) const;
  ChosenRun choose(const Run& run) const;
  // Null if none has that name.
  const ServedGraph* graph_named(const std::string& name) const;
};

// Changes whenever one of the run's files does.
std::string version_of(const Run& run);
std::string version_of(const ServedGraph& graph);
std::uint64_t bytes_of(const Run& run);

// What can be asked for by name: the runs and graphs under the served path, and those uploaded.
// Safe to share between threads.
class Catalog {
 public:
  // Uploads stay in memory; beyond this in all, the oldest go.
  static constexpr std::uint64_t kMostUploadedBytes = std::uint64_t{2} << 30;

  // With an empty path there are only uploads. A pipe is read now.
  explicit Catalog(std::string path);

  // At most a moment old.
  std::shared_ptr<const Listing> listing();

  // Returns the names of the runs and graphs that the file holds. Throws a 422 if it holds none.
  // A file that comes in one `batch` with the last is taken together with it, as ranks' files are.
  std::vector<std::string> upload(const std::string& file_name, std::string content,
                                  const std::string& batch = "");

 private:
  Listing list();
  // Drops the oldest uploads until the rest fit, but none of those just added.
  void make_room(size_t new_runs, size_t new_graphs);

  std::string path_;
  std::optional<FolderWatch> watch_;
  GraphCache graph_cache_;
  FoundRuns piped_;
  std::mutex mutex_;
  std::deque<Run> uploads_;  // Newest first.
  std::deque<ServedGraph> uploaded_graphs_;
  int upload_count_ = 0;
  std::string batch_;
  Survey batch_files_;
  std::shared_ptr<const Listing> latest_;
  std::chrono::steady_clock::time_point good_until_;
};

}  // namespace opscope::server
