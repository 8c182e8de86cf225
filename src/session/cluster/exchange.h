#pragma once

// The folder through which this program hands tasks to the Dask driver, python/opscope/cluster/
// driver.py, and takes summaries back:
//
//   N.task, N.files   task N, and the paths or addresses of its files, each ended by NUL
//   count             how many tasks there are; written last
//   N.summary         what its worker printed, or else
//   N.failure         why there is none
//   failure           why there will be no more

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/io/child_process.h"
#include "base/io/scratch_folder.h"

namespace opscope {

class Exchange {
 public:
  struct Reply {
    size_t task = 0;
    std::string summary;
    std::string failure;  // Empty when there is a summary.
  };

  explicit Exchange(std::string scheduler);

  void add(std::string_view task, const std::vector<std::string>& places);
  // Calls `take` once for each task, as its reply arrives. Throws if the cluster fails as a whole.
  void run(const std::function<void(Reply)>& take);

 private:
  std::string path(std::string_view name) const;
  void write(std::string_view name, std::string_view content) const;
  std::optional<std::string> take_file(std::string_view name) const;
  std::unique_ptr<ChildProcess> start_driver() const;

  std::string scheduler_;
  std::optional<ScratchFolder> own_folder_;  // None when Python started us, and drives Dask itself.
  std::string folder_;
  int parent_ = parent_id();
  size_t count_ = 0;
};

}  // namespace opscope
