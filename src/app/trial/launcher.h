#pragma once

#include <chrono>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "app/record/record.h"
#include "base/text/text.h"
#include "base/time.h"
#include "features/fixes/fixes.h"

namespace opscope::trial {

// An edit, for the hooks to look for or to apply.
struct PlannedEdit {
  const Edit* edit = nullptr;
  std::string value;
  std::string site;  // The first line of the program at which it applies, once that is known.
};

// Which steps are timed.
struct Window {
  std::int64_t skip = 0;
  std::int64_t steps = 0;
  std::int64_t weight = 0;  // Of the calls that end a step, as the recording found it.
  double patience_s = 0;    // For those steps.
  std::string function;     // The site of the function that is a step, if a change replaces it.
};

// What the first rank's hooks have noted, and how the run ended.
struct Notes {
  std::multimap<std::string, std::vector<std::string>> lines;
  std::string failure;               // Empty unless it crashed or hung.
  std::vector<std::string> journal;  // What `record` would say.
  std::string stopped_by;            // The user or the budget, in words, if either did.

  std::string text(const std::string& key) const;
  std::vector<double> numbers(const std::string& key) const;
  double number(const std::string& key) const {
    return parse_number<double>(text(key)).value_or(0);
  }
};

// Runs the program with no input and hidden output, and kills all its processes once the hooks are
// done. They get no chance to save anything.
class Launcher {
 public:
  Launcher(RecordOptions options, std::stop_token interrupt, Duration budget);

  // Records into `folder`, and notes where each of the edits would apply.
  Notes survey(const std::vector<PlannedEdit>& edits, const std::string& folder) const;
  Notes time(const std::vector<PlannedEdit>& edits, const Window& window) const;

 private:
  std::string reason_to_stop() const;
  Notes run(RecordOptions options, const std::vector<PlannedEdit>& edits,
            const Window& window) const;

  RecordOptions options_;
  std::stop_token interrupt_;
  std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
  std::chrono::steady_clock::time_point deadline_;
  mutable std::chrono::steady_clock::duration survey_length_{};
};

}  // namespace opscope::trial
