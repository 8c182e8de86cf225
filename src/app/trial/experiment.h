#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/trial/launcher.h"
#include "app/trial/losses.h"
#include "features/diff/statistics.h"

namespace opscope::trial {

// One run with no profiler on.
struct Timing {
  std::vector<double> step_us;  // The mean of each stretch of its window.
  double warm_up_us = 0;        // What the steps before took beyond that pace.
  double peak_bytes = 0;
  Losses losses;
};

// The program with some changes, and its runs.
struct Arm {
  std::vector<const Fix*> fixes;
  std::vector<PlannedEdit> edits;
  std::vector<std::string> code;  // Each line to paste, after its place.
  std::string reason;             // Why it was not tried, or not to the end.
  std::optional<double> predicted_share;
  std::vector<Timing> runs;
  bool has_failed = false;
  bool was_not_confirmed = false;

  bool is_applied() const { return !edits.empty(); }
  Fix::Alters alters() const;  // The most that any of its changes does.
};

struct Experiment {
  Window window;
  Arm baseline;
  std::vector<Arm> changes;
  std::optional<Arm> together;
  std::vector<Finding> findings;
  std::set<const Fix*> recommended;
  std::string cut_short;  // Why, if it was.

  size_t count_applied() const;
  // By diff's statistics, with each run as one sample. Both need a run.
  EstimatedChange gain_of(const Arm& arm) const;
  LossChange loss_of(const Arm& arm) const;
  // What the findings that name any of them said they would gain. Less is better.
  std::optional<double> predicted_share(const std::vector<const Fix*>& fixes) const;
};

// Records the program, and picks the changes: those `wanted`, or else those that the findings and
// the program call for. Throws if there are no steps to time.
Experiment plan_experiment(const Launcher& launcher, const std::vector<std::string>& wanted,
                           const Say& say);

// Makes the window end within a run that was cut short. Throws if too few steps are left.
void fit_window(Window& window, const Notes& notes);

}  // namespace opscope::trial
