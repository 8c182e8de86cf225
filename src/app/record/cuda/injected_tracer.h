#pragma once

#include <chrono>
#include <future>
#include <map>
#include <set>
#include <string>

#include "app/record/cuda/traced_process.h"
#include "app/record/record.h"
#include "app/record/run_folder.h"
#include "base/io/scratch_folder.h"

namespace opscope {

// Throws unless this opscope was built with it.
std::string find_tracer_library();

// Has the tracer loaded into a program and its descendants, and turns what they spool into
// profiles while they run. So a profile is there even if opscope is killed along with them.
class InjectedTracer {
 public:
  InjectedTracer(const RecordOptions& options, const RunFolder& run, const Say& say);

  void add_to(Variables& variables) const;
  void follow(ChildProcess& program);
  Recording conclude(ProcessEnd end);

 private:
  void find_new_spools();
  void observe();
  void save();
  bool has_profile() const;
  bool is_complete() const;
  void explain();

  const RecordOptions& options_;
  const RunFolder& run_;
  const Say& say_;
  ScratchFolder spools_;
  std::int64_t start_ns_;
  std::int64_t stop_ns_;

  std::map<std::string, TracedProcess> processes_;  // By the path of the spool.
  std::set<std::string> unusable_spools_;
  std::set<std::string> file_names_;
  std::string failure_;  // Of the last attempt to save.
  std::int64_t next_save_ns_;
  bool announced_ = false;
  bool ended_program_ = false;
  // Signals must still be passed on during a long save. All of the above is the saver's meanwhile.
  std::future<void> saving_;
};

}  // namespace opscope
