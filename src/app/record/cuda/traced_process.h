#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "app/record/cuda/range_steps.h"
#include "app/record/cuda/spool_layout.h"

namespace opscope {

// One spool, and the profile that is kept up to date from it.
class TracedProcess {
 public:
  TracedProcess(std::string spool_path, const spool::Header& header, std::string profile_path,
                StepChoice choice);

  // Looks at the process, and at how far its tracer is.
  void observe();
  // Another program has taken its process over.
  void end_at(std::int64_t time_ns);
  // Tells the tracer to record nothing more.
  void stop();

  // Replaces the profile, if there is news. Throws if it cannot be written.
  void save();

  const spool::Header& header() const { return header_; }
  // It has reached a limit, and not just ended.
  bool is_stopped() const;
  // Nothing more will come from it.
  bool is_settled() const;
  // And that has been saved.
  bool is_done() const { return is_done_; }

  bool has_steps() const { return has_steps_; }
  bool has_profile() const { return !summary_.empty(); }
  const std::vector<std::string>& summary() const { return summary_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::string spool_path_;
  std::string profile_path_;
  StepChoice choice_;
  spool::Header header_;

  std::int64_t alive_ns_ = 0;  // When it was last seen.
  bool has_ended_ = false;
  bool is_done_ = false;
  bool has_steps_ = false;
  std::uint64_t saved_bytes_ = 0;
  std::vector<std::string> summary_;
  std::vector<std::string> warnings_;
};

}  // namespace opscope
