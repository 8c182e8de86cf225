#pragma once

#include <chrono>

#include "app/record/journal.h"
#include "app/record/record.h"
#include "app/record/run_folder.h"
#include "base/io/scratch_folder.h"

namespace opscope {

// The hooks on disk, and the news that comes back from them.
class UnpackedHooks {
 public:
  UnpackedHooks(const RecordOptions& options, const RunFolder& run, const Say& say);

  void add_to(Variables& variables) const;
  void follow(ChildProcess& program);
  Recording conclude(ProcessEnd end);
  // True if it holds news.
  bool read_journal();
  const Journal& journal() const { return journal_; }

 private:
  const RecordOptions& options_;
  const RunFolder& run_;
  const Say& say_;
  ScratchFolder scratch_;
  Journal journal_;
  std::uintmax_t journal_bytes_ = 0;
  std::chrono::steady_clock::time_point completed_at_;
  bool announced_ = false;
  bool ended_program_ = false;
};

}  // namespace opscope
